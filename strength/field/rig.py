"""A small scripted model and tools on loopback, to show each seeded fault without the harness."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from provider import Json

Script = list[Json] | int | Callable[[], list[Json]]
"""A reply: its chunks, an error status, or a function that runs while the request is open."""

_POLICIES = {"look": "allow", "fail": "allow", "pay": "ask"}


def chunk(finish: str | None = None, **delta: object) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def says(text: str) -> list[Json]:
    return [chunk("stop", content=text)]


def calls(*names: str, arguments: str = "{}", finish: str = "tool_calls") -> list[Json]:
    pieces = [
        {"index": at, "id": f"c{at}", "function": {"name": name, "arguments": arguments}}
        for at, name in enumerate(names)
    ]
    return [chunk(finish, tool_calls=pieces)]


class Rig:
    """Once `script` is used up the model says "done". The summariser copies each `FACT` word."""

    def __init__(self, folder: Path, fault: str | None) -> None:
        self.folder = folder
        self.script: list[Script] = []
        self.requests: list[list[Json]] = []
        self.executions: list[tuple[str, str]] = []
        self._command = [sys.executable, "-S", str(Path(__file__).with_name("serve.py"))]
        self._command += [fault] if fault else []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *it: _Handler(self, *it))
        Thread(target=self._server.serve_forever, args=(0.01,)).start()
        self.start()

    def start(self) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, bufsize=0)
        url = f"http://127.0.0.1:{self._server.server_port}"
        tools = [
            {"name": name, "description": name, "parameters": {}, "policy": policy}
            for name, policy in _POLICIES.items()
        ]
        settings = {"modelUrl": url, "toolUrl": url, "tools": tools, "contextTokens": 2000}
        self._call("initialize", dir=str(self.folder), **settings)

    def restart(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.start()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self._server.shutdown()
        self._server.server_close()

    def send(self, text: str, *script: Script) -> Json:
        self.script += script
        return self._call("agent.send", run="r", text=text)

    def decide(self, pause: Json, *verdicts: bool) -> Json:
        decisions = [
            {"callId": call["callId"], "approved": verdict}
            for call, verdict in zip(pause["pending"], verdicts, strict=True)
        ]
        return self._call("agent.resume", run="r", token=pause["token"], decisions=decisions)

    def cancel(self) -> None:
        self._write({"method": "agent.cancel", "params": {"run": "r"}})

    def _write(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{json.dumps({'jsonrpc': '2.0', **message})}\n".encode())

    def _call(self, method: str, **params: object) -> Json:
        assert self.process.stdout
        self._write({"id": 1, "method": method, "params": params})
        outcome: Json = json.loads(self.process.stdout.readline() or "{}").get("result", {})
        return outcome

    def answer(self, path: str, body: str) -> tuple[int, str]:
        if path != "/chat/completions":
            self.executions.append((path[1:], body))
            return (500, "it broke") if path == "/fail" else (200, "RESULT")
        request = json.loads(body)
        reply: Script
        if request["model"] == "summary":
            words = request["messages"][-1]["content"].split()
            reply = says(" ".join(["Notes:", *(it for it in words if it.startswith("FACT"))]))
        else:
            self.requests.append(request["messages"])
            reply = self.script.pop(0) if self.script else says("done")
        if isinstance(reply, int):
            return reply, "try again"
        chunks = reply() if callable(reply) else reply
        return 200, "".join(f"data: {json.dumps(it)}\n\n" for it in chunks)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, rig: Rig, *connection: Any) -> None:
        self._rig = rig
        with suppress(ConnectionError):  # The agent may have been killed.
            super().__init__(*connection)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status, text = self._rig.answer(self.path, body)
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(text.encode())
