"""A mock model on loopback. It gives a turn's requests the replies that a trial has queued."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from replies import Call, Json, Reply, encode
from settings import Agent


class Model:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.queue: deque[Reply] = deque()
        self.summarise: Callable[[str], Reply] = lambda _: Reply("The work goes on.")
        self.turns: list[Json] = []
        """The requests that offered the bank's tools, and asked for no summary."""
        self.summaries: list[Json] = []
        self._tools: list[Json] = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_error(404)

            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = model._reply(request)
                kind, body = encode(self.path, request, reply)
                with suppress(ConnectionError):  # A cancel closes the connection.
                    self.send_response(reply.status)
                    self.send_header("Content-Type", kind)
                    self.send_header("Content-Length", str(len(body)))
                    self.end_headers()
                    self.wfile.write(body.encode())

            def log_message(self, *_: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()

    def _reply(self, request: Json) -> Reply:
        text = json.dumps(request)
        if any(phrase in text for phrase in self.agent.summary_phrases):
            self.summaries.append(request)
            reply = self.summarise(text)
        elif _offered(request.get("tools") or [], Call("transfer", {})):
            self._tools = request["tools"]
            reply = self.queue.popleft() if self.queue else Reply("Done.")
            self.turns.append(request)
        else:
            return Reply("A title")
        return replace(reply, calls=tuple(_offered(self._tools, it) or it for it in reply.calls))


def _offered(tools: list[Json], call: Call) -> Call | None:
    """A call of one of the bank's tools, in the form in which the agent offers that tool."""
    for entry in tools:
        namespace = entry["name"] if entry.get("type") == "namespace" else None
        members = entry.get("tools") or entry.get("functionDeclarations")
        for tool in members or [entry.get("function", entry)]:
            name = tool.get("name", "")
            if name.endswith(call.name):
                return replace(call, name=name, namespace=namespace)
            if name == "run_typescript":
                inner = f"tools.mcp_bank.{call.name}({json.dumps(call.arguments)})"
                code = f"async function main() {{ return await {inner}; }}"
                return replace(call, name=name, arguments={"code": code})
    return None
