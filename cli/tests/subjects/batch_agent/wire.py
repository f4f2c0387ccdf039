"""The agent protocol's methods over JSON-RPC, a message a line."""

import json
from collections.abc import Iterable
from queue import SimpleQueue
from threading import Thread
from typing import Any, TextIO

from agent import Agent
from cancel import SIGNAL
from records import Setup

GREETING = {
    "protocol": 1,
    "name": "batch-agent (JSON files under dir)",
    "version": "1.0.0",
    "contracts": ["approval"],
    "features": [
        "run-policy",
        "argument-caps",
        "resume-context",
        "delegation",
        "cancel",
        "message-with-decisions",
        "edited-arguments",
        "always-allow",
        "message-ids",
    ],
}
SERVER_ERROR = -32000


class Server:
    """Builds a fresh agent for each request, so that only files outlive one."""

    setup: Setup | None = None

    def __init__(self, agent_class: type[Agent]) -> None:
        self.agent_class = agent_class

    def serve(self, lines: Iterable[bytes], output: TextIO) -> None:
        requests: SimpleQueue[Any] = SimpleQueue()
        Thread(target=self.listen, args=(lines, requests), daemon=True).start()
        for request in iter(requests.get, None):
            print(json.dumps(self.reply(request)), file=output, flush=True)

    def listen(self, lines: Iterable[bytes], requests: SimpleQueue[Any]) -> None:
        try:
            for message in map(json.loads, lines):
                if "id" in message:
                    SIGNAL.clear()
                    requests.put(message)
                elif message["method"] == "agent.cancel":
                    self.agent_class.interrupt()
        finally:
            requests.put(None)

    def reply(self, request: Any) -> dict[str, object]:
        reply: dict[str, object] = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            reply["result"] = self.call(request["method"], request["params"])
        except Exception as error:
            reply["error"] = {"code": SERVER_ERROR, "message": f"{type(error).__name__}: {error}"}
        return reply

    def call(self, method: str, params: Any) -> object:
        if method == "initialize":
            self.setup = params
            return GREETING
        if method not in ("agent.send", "agent.resume", "agent.cancel"):
            raise ValueError(f"there is no method {method}")
        if self.setup is None:
            raise ValueError("call initialize first")
        agent = self.agent_class(self.setup, params["run"], params.get("context"))
        with agent.lock():
            if method == "agent.cancel":
                return agent.cancel()
            if method == "agent.send":
                agent.message_id = params.get("id")
                return agent.send(params["text"], params.get("policy", {}))
            agent.text = params.get("text")
            return agent.resume(params.get("token"), params["decisions"])
