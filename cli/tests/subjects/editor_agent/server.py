"""The methods that an editor calls."""

import sys
import uuid
from collections.abc import Callable
from concurrent.futures import Future

from history import History
from model import Model
from rpc import Json, Peer, background
from session import Session
from tools import Tools


class Server:
    def __init__(self, session_class: type[Session], model: Model, window: int) -> None:
        self.session_class, self.model, self.window = session_class, model, window
        self.editor = Peer(sys.stdin.buffer, sys.stdout.buffer)
        self.sessions: dict[str, Session] = {}
        self.methods: dict[str, Callable[[Json], Json]] = {
            "initialize": self.initialize,
            "session/new": self.new,
            "session/load": self.load,
        }

    def serve(self) -> None:
        self.editor.listen(self.handle)

    def handle(self, message: Json) -> None:
        method, params = message["method"], message.get("params", {})
        session = self.sessions.get(params.get("sessionId"))
        if "id" not in message:
            if method == "session/cancel" and session:
                session.cancel()
            return
        if method == "session/prompt" and session:
            text = "\n".join(block.get("text") or block["uri"] for block in params["prompt"])
            work = session.start(text)
        elif method in self.methods:
            work = background(self.methods[method], params)
        else:
            error = {"code": -32601, "message": f"There is no {method}, or no such session."}
            self.editor.send(id=message["id"], error=error)
            return
        work.add_done_callback(lambda done: self.reply(message["id"], done))

    def reply(self, request_id: object, done: Future[Json]) -> None:
        if error := done.exception():
            self.editor.send(id=request_id, error={"code": -32603, "message": repr(error)})
        else:
            self.editor.send(id=request_id, result=done.result())

    def initialize(self, params: Json) -> Json:
        return {
            "protocolVersion": 1,
            "agentCapabilities": {"loadSession": True},
            "agentInfo": {"name": "editor_agent", "version": "1"},
            "authMethods": [],
        }

    def new(self, params: Json) -> Json:
        history = History(uuid.uuid4().hex)
        history.create()
        self.open(history, params)
        return {"sessionId": history.session_id}

    def load(self, params: Json) -> Json:
        history = History(params["sessionId"])
        history.read()
        self.open(history, params).replay()
        return {}

    def open(self, history: History, params: Json) -> Session:
        tools = Tools(params["cwd"], params["mcpServers"])
        session = self.session_class(self.editor, history, tools, self.model, self.window)
        self.sessions[history.session_id] = session
        return session
