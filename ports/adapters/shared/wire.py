"""The agent protocol's wire and the stage's tools, for an agent on any Python framework."""

import json
import sys
import traceback
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]
Call = tuple[str, str, str | Mapping[str, object]]
"""The model's id for a call, the tool's name, and the arguments."""
Pending = Mapping[str, Call]
"""The calls of a pause, by the id that a decision must name."""
Outcome = str | Pending
"""The final text, or a pause."""

_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Request:
    """The params of `agent.send` or `agent.resume`. A decision is an id, consent and a note."""

    run: str
    text: str
    pin: bool
    decisions: Sequence[tuple[str, bool, str | None]]
    context: str | None
    edits: Mapping[str, Json] = field(default_factory=dict)
    """The reviewer's arguments, by the id of the decision that has them."""
    always: Sequence[str] = ()
    """The ids of the decisions that also allow later calls."""
    message_id: str | None = None


class App(Protocol):
    """An application on a framework, built from the params of `initialize`."""

    greeting: Json

    def send(self, request: Request) -> Outcome: ...

    def resume(self, request: Request) -> Outcome: ...


def offered(params: Json) -> list[Json]:
    """Where a framework has no policy that refuses, an agent is not given what it may not use."""
    return [spec for spec in params["tools"] if spec["policy"] != "refuse"]


def capped(params: Json, name: str, arguments: Json) -> Json:
    """The arguments, lowered to the tool's `caps`."""
    caps: Json = next((it.get("caps", {}) for it in params["tools"] if it["name"] == name), {})
    return arguments | {key: min(arguments[key], caps[key]) for key in caps if key in arguments}


def execute(
    params: Json,
    name: str,
    arguments: str | Json,
    context: str | None = None,
    key: str | None = None,
) -> str:
    """Runs one of the stage's tools, and raises if it fails."""
    given = {"Proofrail-Context": context, "Idempotency-Key": key}
    headers = {header: value for header, value in given.items() if value is not None}
    post = urllib.request.Request(f"{params['toolUrl']}/{name}", _text(arguments).encode(), headers)
    post.add_header("Content-Type", "application/json")
    with _WITHOUT_PROXY.open(post) as reply:
        return str(reply.read().decode())


def serve(build: Callable[[Json], App]) -> None:
    """Answers on standard output until standard input ends."""
    app = None
    for line in sys.stdin.buffer:
        message = json.loads(line)
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        try:
            match message["method"], app:
                case "initialize", _:
                    app = build(message["params"])
                    reply["result"] = {"protocol": 1, **app.greeting}
                case "agent.send" | "agent.resume" as method, _ if app is not None:
                    request = _request(message["params"])
                    advance = app.send if method == "agent.send" else app.resume
                    reply["result"] = _result(request.run, advance(request))
                case method, _:
                    raise ValueError(f"{method!r} is no method, or comes before initialize")
        except Exception as error:
            traceback.print_exc()
            reply["error"] = {"code": -32000, "message": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


def _request(params: Json) -> Request:
    decisions = params.get("decisions", [])
    return Request(
        params["run"],
        params.get("text", ""),
        params.get("pin", False),
        [(it["callId"], it["approved"], it.get("note")) for it in decisions],
        params.get("context"),
        {it["callId"]: json.loads(it["arguments"]) for it in decisions if "arguments" in it},
        [it["callId"] for it in decisions if it.get("always")],
        params.get("id"),
    )


def _result(run: str, outcome: Outcome) -> Json:
    if isinstance(outcome, str):
        return {"status": "done", "text": outcome}
    pending = [
        {"callId": key, "name": name, "arguments": _text(arguments)}
        for key, (_, name, arguments) in outcome.items()
    ]
    # The paused state is under `dir`, so the run's id is all that a resume needs.
    return {"status": "paused", "token": run, "pending": pending}


def _text(arguments: str | Mapping[str, object]) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
