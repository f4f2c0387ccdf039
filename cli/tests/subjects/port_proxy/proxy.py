"""Passes each call on to a sound port, unless a subclass has a method named for its verb."""

import json
import subprocess
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Proxy:
    workspace: Path

    def __init__(self, command: list[str]) -> None:
        # The harness has SIGXFSZ ignored, so that a write past its limit fails and does not kill.
        self.port = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, restore_signals=False
        )

    def answer(self, method: str, params: Json) -> Json:
        if method == "initialize":
            self.workspace = Path(params["dir"])
        own = getattr(self, method.removeprefix("fold.").removeprefix("approval."), None)
        reply: Json = own(params) if own else self.send(method, params)
        return reply

    def ask(self, verb: str, params: Json) -> Json:
        return self.send(f"fold.{verb}", params)

    def about(self, verb: str, params: Json) -> Json:
        """The result of a method that takes only the session."""
        result: Json = self.ask(verb, {"session": params["session"]})["result"]
        return result

    def send(self, method: str, params: Json) -> Json:
        assert self.port.stdin
        assert self.port.stdout
        request = {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}
        self.port.stdin.write(json.dumps(request).encode() + b"\n")
        self.port.stdin.flush()
        reply: Json = json.loads(self.port.stdout.readline())
        return reply

    def close(self) -> None:
        self.port.communicate()


def refusal(reason: str) -> Json:
    return {"error": {"code": 1, "message": "planted", "data": {"reason": reason}}}
