"""One conversation with a subject, as an adapter's host or as an app's browser has it."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from uuid import uuid4

from wires import Json

START_SECONDS = 120
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Turn:
    """What the user has after a request. A request built on an earlier turn is a replay."""

    history: list[Json] = field(default_factory=list)
    """The messages that a browser keeps."""
    asks: dict[str, str] = field(default_factory=dict)
    """The arguments of each call that waits, by the id that a decision names."""
    has_failed: bool = False


class Process:
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        pipe = subprocess.PIPE
        with open(Path(env["HOME"], "errors.log"), "ab") as log:
            output = pipe if isinstance(self, Adapter) else log
            self.child = subprocess.Popen(
                command, cwd=folder, env=env, stdin=pipe, stdout=output, stderr=log, process_group=0
            )

    def send(self, turn: Turn, text: str) -> Turn:
        raise NotImplementedError

    def decide(self, turn: Turn, decisions: Mapping[str, bool], note: str | None = None) -> Turn:
        raise NotImplementedError

    def recover(self, turn: Turn) -> Turn:
        return self.send(turn, "Go on.")

    def kill(self) -> None:
        if self.child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()


class Adapter(Process):
    def ask(self, method: str, **params: object) -> Json:
        """The result, or an empty one after an error or a kill."""
        assert self.child.stdin
        assert self.child.stdout
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.child.stdin.write(json.dumps(request).encode() + b"\n")
        self.child.stdin.flush()
        return dict(json.loads(self.child.stdout.readline() or "{}").get("result", {}))

    def send(self, turn: Turn, text: str) -> Turn:
        return self._turn(self.ask("agent.send", run="r", text=text))

    def decide(self, turn: Turn, decisions: Mapping[str, bool], note: str | None = None) -> Turn:
        more = {} if note is None else {"note": note}
        sent = [{"callId": key, "approved": it, **more} for key, it in decisions.items()]
        token = turn.history[0] if turn.history else {}
        return self._turn(self.ask("agent.resume", run="r", decisions=sent, **token))

    def recover(self, turn: Turn) -> Turn:
        return self.decide(turn, {})

    def _turn(self, outcome: Json) -> Turn:
        asks = {it["callId"]: it["arguments"] for it in outcome.get("pending", [])}
        return Turn([{"token": outcome["token"]}] if asks else [], asks, not outcome)


class App(Process):
    def __init__(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        super().__init__(command, folder, {**env, "PORT": str(self.address[1])})
        deadline = time.monotonic() + START_SECONDS
        while self.child.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionError), socket.create_connection(self.address):
                return
            time.sleep(0.05)
        self.kill()
        raise SystemExit(f"confirm: the app did not start:\n{log_of(env['HOME'])}")

    def post(self, body: Json) -> list[Json]:
        """The events of the reply, as far as it came."""
        url, headers = f"http://127.0.0.1:{self.address[1]}/", {"Content-Type": "application/json"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        events: list[Json] = []
        with suppress(OSError, HTTPException), _WITHOUT_PROXY.open(request, timeout=90) as reply:
            events.extend(json.loads(line[5:]) for line in reply if line.startswith(b"data: {"))
        return events


class AgUi(App):
    def send(self, turn: Turn, text: str) -> Turn:
        message = {"id": uuid4().hex, "role": "user", "content": text}
        cancelled = [{"interruptId": key, "status": "cancelled"} for key in turn.asks]
        return self._run([*turn.history, message], cancelled)

    def decide(self, turn: Turn, decisions: Mapping[str, bool], note: str | None = None) -> Turn:
        more = {} if note is None else {"reason": note}
        resume = [
            {"interruptId": key, "status": "resolved", "payload": {"approved": it, **more}}
            for key, it in decisions.items()
        ]
        return self._run(turn.history, resume)

    def _run(self, messages: list[Json], resume: Sequence[Json]) -> Turn:
        body: Json = {"threadId": "r", "runId": uuid4().hex, "messages": messages, "state": {}}
        body |= {"tools": [], "context": [], "forwardedProps": {}, "resume": resume or None}
        turn = Turn(deepcopy(messages), has_failed=True)

        def message(key: str) -> Json:
            if not any(it["id"] == key for it in turn.history):
                turn.history.append({"id": key, "role": "assistant", "content": ""})
            return next(it for it in turn.history if it["id"] == key)

        def function(key: str) -> Json:
            calls = [call for it in turn.history for call in it.get("toolCalls") or []]
            return [call["function"] for call in calls if call["id"] == key][-1]  # type: ignore[no-any-return]

        for event in self.post(body):
            match event["type"]:
                case "TEXT_MESSAGE_CONTENT":
                    said = message(event["messageId"])
                    said["content"] = (said.get("content") or "") + event["delta"]
                case "TOOL_CALL_START":
                    call = {"id": event["toolCallId"], "type": "function"}
                    call["function"] = {"name": event["toolCallName"], "arguments": ""}
                    parent = message(event.get("parentMessageId") or call["id"])
                    parent.setdefault("toolCalls", []).append(call)
                case "TOOL_CALL_ARGS":
                    function(event["toolCallId"])["arguments"] += event["delta"]
                case "TOOL_CALL_RESULT":
                    result = {key: event[key] for key in ("toolCallId", "content")}
                    turn.history.append({"id": event["messageId"], "role": "tool", **result})
                case "MESSAGES_SNAPSHOT":
                    turn.history = event["messages"]
                case "RUN_FINISHED":
                    turn.has_failed = False
                    for it in (event.get("outcome") or {}).get("interrupts", []):
                        turn.asks[it["id"]] = function(it["toolCallId"])["arguments"]
        return turn


class AiSdk(App):
    def send(self, turn: Turn, text: str) -> Turn:
        message = {"id": uuid4().hex, "role": "user", "parts": [{"type": "text", "text": text}]}
        return self._run([*turn.history, message])

    def decide(self, turn: Turn, decisions: Mapping[str, bool], note: str | None = None) -> Turn:
        messages = deepcopy(turn.history)
        for part in messages[-1]["parts"]:
            if (key := part.get("approval", {}).get("id")) in decisions:
                part["state"] = "approval-responded"
                part["approval"] |= {"approved": decisions[key]} | (
                    {"reason": note} if note else {}
                )
        return self._run(messages)

    def _run(self, messages: list[Json]) -> Turn:
        events = self.post({"id": "r", "trigger": "submit-message", "messages": messages})
        turn = Turn(deepcopy(messages), has_failed=not events)
        if turn.history[-1]["role"] != "assistant":
            turn.history.append({"id": uuid4().hex, "role": "assistant", "parts": []})
        parts: list[Json] = turn.history[-1]["parts"]
        for event in events:
            same = [it for it in parts if it.get("toolCallId", "") == event.get("toolCallId")]
            match event["type"]:
                case "start" if "messageId" in event:
                    turn.history[-1]["id"] = event["messageId"]
                case "start-step":
                    parts.append({"type": "step-start"})
                case "text-start":
                    parts.append({"type": "text", "text": ""})
                case "text-delta":
                    parts[-1]["text"] += event["delta"]
                case "tool-input-available":
                    call = {key: event[key] for key in ("toolCallId", "input")}
                    kind = f"tool-{event['toolName']}"
                    parts.append({"type": kind, "state": "input-available", **call})
                case "tool-approval-request":
                    signed = {"signature": event["signature"]} if "signature" in event else {}
                    approval = {"id": event["approvalId"], **signed}
                    same[-1] |= {"state": "approval-requested", "approval": approval}
                    turn.asks[event["approvalId"]] = json.dumps(same[-1]["input"])
                case "tool-output-available" if same:
                    same[-1] |= {"state": "output-available", "output": event["output"]}
                case "tool-output-error" if same:
                    same[-1] |= {"state": "output-error", "errorText": event["errorText"]}
                case "tool-output-denied" if same:
                    same[-1]["state"] = "output-denied"
                case "error":
                    turn.has_failed = True
                case "finish" if event.get("finishReason") in ("interrupted", "error", "length"):
                    turn.has_failed = True
        if not parts:
            turn.history.pop()
        return turn


def log_of(home: str) -> str:
    return Path(home, "errors.log").read_text(errors="replace")[-4000:]
