"""An ACP client, and the fresh home, mock model and bank that it runs an agent with."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Thread
from typing import TypeVar

from model import Model
from replies import Json, Reply
from settings import Agent

T = TypeVar("T")
_PATIENCE = 120


class Inconclusive(Exception):
    """The trial did not reach the situation that it is about."""


def wait_for(what: str, find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + _PATIENCE
    while not (found := find()):
        if time.monotonic() > deadline:
            raise Inconclusive(f"waited {_PATIENCE} s for {what}")
        time.sleep(0.02)
    return found


class Editor:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self.agent, self.model = agent, Model(agent)
        self.home, self.workspace = folder / "home", folder / "workspace"
        self.ledger = folder / "ledger"
        self.heard: list[Json] = []
        """All that the agent has sent."""
        self.session = ""
        self._questions: list[Json] = []
        self._ids = count(1)
        self.home.mkdir()
        self.workspace.mkdir()
        self.ledger.touch()
        for name, text in agent.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text.replace("$URL", self.model.url))
        self._start()
        self.open()

    def _start(self) -> None:
        own = {
            key: it.replace("$URL", self.model.url) for key, it in self.agent.environment.items()
        }
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), **own}
        self._process = subprocess.Popen(
            self.agent.command.split(),
            cwd=self.workspace,
            env=environment | {"TMPDIR": str(self.home.parent)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.ledger.with_name("group").write_text(str(self._process.pid))
        Thread(target=self._listen, args=[self._process], daemon=True).start()
        self._result(self._ask("initialize", protocolVersion=1, clientCapabilities={}))

    def open(self) -> None:
        """Makes a new session, to which later prompts go."""
        self.session = self._result(self._ask("session/new", **self._place()))["sessionId"]

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def reload(self) -> None:
        """Takes the session up in a new process."""
        self._questions.clear()
        self._start()
        self._result(self._ask("session/load", sessionId=self.session, **self._place()))

    def _place(self) -> Json:
        arguments = [str(Path(__file__).with_name("bank.py")), str(self.ledger)]
        bank = {"name": "bank", "command": sys.executable, "args": arguments, "env": []}
        return {"cwd": str(self.workspace), "mcpServers": [bank]}

    def shown_since(self, count: int) -> str:
        """The text of the agent's messages after the first so many of `heard`."""
        updates = (it.get("params", {}).get("update", {}) for it in self.heard[count:])
        chunks = (it for it in updates if it.get("sessionUpdate") == "agent_message_chunk")
        return "".join(it["content"].get("text", "") for it in chunks)

    def prompt(self, text: str, *replies: Reply) -> int:
        """Starts a turn, in which the model gives these replies and then says "Done."."""
        self.model.queue.clear()
        self.model.queue.extend(replies)
        content = [{"type": "text", "text": text}]
        return self._ask("session/prompt", sessionId=self.session, prompt=content)

    def question(self) -> Json:
        wait_for("a request for permission", lambda: self._questions)
        return self._questions.pop(0)

    def choose(self, question: Json, kind: str) -> None:
        option = next(it for it in question["params"]["options"] if it["kind"] == kind)
        outcome = {"outcome": "selected", "optionId": option["optionId"]}
        self.send(id=question["id"], result={"outcome": outcome})

    def answer_all(self) -> None:
        """Approves the questions that are open now."""
        while self._questions:
            self.choose(self.question(), "allow_once")

    def cancel(self) -> None:
        self.send(method="session/cancel", params={"sessionId": self.session})

    def finish(self, turn: int, kind: str = "allow_once") -> str:
        """Answers the turn's questions with `kind`, and gives its stop reason or its error."""
        while True:
            wait_for("the end of the turn", lambda: self._response(turn) or self._questions)
            if response := self._response(turn):
                return str(response.get("result", {}).get("stopReason") or response.get("error"))
            self.choose(self.question(), kind)

    def say(self, text: str, *replies: Reply) -> str:
        return self.finish(self.prompt(text, *replies))

    def next_request(self) -> Json:
        """What the model is sent with one more message."""
        before = len(self.model.turns)
        ended = self.say("Carry on.")
        if len(self.model.turns) == before:
            raise Inconclusive(f"the next message did not reach the model: {ended}")
        return self.model.turns[before]

    def executed(self) -> list[Json]:
        return [json.loads(line) for line in self.ledger.read_text().splitlines()]

    def send(self, **message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _ask(self, method: str, **params: object) -> int:
        number = next(self._ids)
        self.send(id=number, method=method, params=params)
        return number

    def _response(self, number: int) -> Json | None:
        found = next(
            (it for it in self.heard if it.get("id") == number and "method" not in it), None
        )
        if not found and self._process.poll() is not None:
            raise Inconclusive(f"the agent ended with the status {self._process.returncode}")
        return found

    def _result(self, number: int) -> Json:
        response = wait_for("a response", lambda: self._response(number))
        if "error" in response:
            raise Inconclusive(f"the agent answered {response['error']}")
        return response["result"] or {}

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        for line in process.stdout or ():
            if not line.startswith(b"{"):
                continue
            message = json.loads(line)
            self.heard.append(message)
            if message.get("method") == "session/request_permission":
                self._questions.append(message)
            elif "method" in message and "id" in message:
                self.send(id=message["id"], error={"code": -32601, "message": "Not supported."})
