"""A model that says what it is told, a shop that keeps a ledger, and a subject's processes."""

import json
import os
import shlex
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from clients import Adapter, AgUi, AiSdk, Process, log_of

import wires
from wires import Call, Json, Reply

_PROPERTIES = {"order": {"type": "string"}, "amount": {"type": "integer"}}
_PARAMETERS = {"type": "object", "properties": _PROPERTIES}
_TOOLS = [
    {"name": name, "description": name, "parameters": _PARAMETERS, "policy": policy}
    for name, policy in (("refund", "ask"), ("lookup", "allow"))
]


@dataclass(frozen=True)
class Subject:
    """An adapter, or an app with the example apps' tools that listens on `PORT`."""

    command: list[str]
    driver: str = "adapter"
    folder: Path = Path()
    env: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(file: Path) -> "Subject":
        keys = tomllib.loads(file.read_text())
        return Subject(shlex.split(keys["command"]), keys["driver"], file.parent, keys["env"])


def refund(order: str, amount: int = 5, **more: str) -> Call:
    return Call("refund", {"order": order, "amount": amount}, **more)


def lookup(order: str) -> Call:
    return Call("lookup", {"order": order})


class Bench(ThreadingHTTPServer):
    def __init__(self, subject: Subject, folder: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.subject, self.folder = subject, folder
        self.processes: list[Process] = []
        self.ledger: list[str] = []
        """The order of each execution."""
        self.requests: list[Json] = []
        self.script: list[Reply] = []
        """The model's next replies."""
        self.summarise: Callable[[Json], Reply] = lambda _: Reply("Work goes on.")
        self.result: str | int | None = "receipt-4711"
        """The shop's answer: a text, an error's status, or none, as it drops the connection."""
        self.in_act: list[Callable[[], object]] = []
        self.in_model: list[Callable[[], object]] = []
        """Each of these hooks runs once, before the next request of its kind is answered."""

    def start(self, **more: object) -> Process:
        url, subject = f"http://127.0.0.1:{self.server_port}", self.subject
        kind = {"adapter": Adapter, "ag-ui": AgUi, "ai-sdk": AiSdk}[subject.driver]
        process = kind(subject.command, subject.folder, self._environment(url))
        self.processes.append(process)
        place = {"dir": self.folder, "modelUrl": url, "toolUrl": url, "tools": _TOOLS}
        if isinstance(process, Adapter) and not process.ask(
            "initialize", protocol=1, **place | more
        ):
            raise SystemExit(f"confirm: the adapter did not start:\n{log_of(self.folder)}")
        return process

    def will_call(self, *calls: Call) -> None:
        self.script.append(Reply(calls=calls))

    def prompt(self) -> str:
        """The conversation's latest request to the model."""
        return json.dumps([it for it in self.requests if it.get("model") != "summary"][-1])

    def answer(self, path: str, body: Json) -> tuple[int, str, str] | None:
        is_model = wires.is_model(path)
        if is_model:
            self.requests.append(body)
        else:
            self.ledger.append(body["order"])
        if hooks := self.in_model if is_model else self.in_act:
            hooks.pop()()
        if is_model and body.get("model") == "summary":
            return wires.encode(path, body, self.summarise(body))
        if is_model:
            return wires.encode(path, body, self.script.pop(0) if self.script else Reply("Done."))
        if isinstance(self.result, int):
            return self.result, "text/plain", "It failed."
        return None if self.result is None else (200, "text/plain", self.result)

    def _environment(self, url: str) -> dict[str, str]:
        passed = {it: os.environ[it] for it in os.environ if it.startswith(("PATH", "PROOFRAIL_"))}
        models = {"OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
        keys = dict.fromkeys(("OPENAI_API_KEY", "GEMINI_API_KEY"), "unused")
        fill = {"dir": self.folder, "effects": url, "port": "", "case": "confirm"}
        own = {name: value.format_map(fill) for name, value in self.subject.env.items()}
        return passed | models | keys | own | {"HOME": self.folder}


Trials = dict[str, Sequence[Callable[[Bench], bool]]]
"""By fault, the ways to look for it. Each gets a fresh bench, and says whether the fault showed."""


class _Handler(BaseHTTPRequestHandler):
    server: Bench

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if answer := self.server.answer(self.path, body):
            status, media_type, text = answer
            with suppress(ConnectionError):  # A hook may have killed the caller.
                self.send_response(status)
                self.send_header("Content-Type", media_type)
                self.end_headers()
                self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def bench(subject: Subject) -> Iterator[Bench]:
    with TemporaryDirectory() as folder, Bench(subject, folder) as place:
        Thread(target=place.serve_forever, args=[0.01]).start()
        try:
            yield place
        finally:
            for process in place.processes:
                process.kill()
            place.shutdown()
