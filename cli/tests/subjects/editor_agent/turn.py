"""What all parts of a session share: its services, and waits that a cancellation ends."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from history import History
from model import Model
from rpc import Json, Peer, T, background
from tools import Tools


class Cancelled(Exception):
    pass


def user(text: str) -> Json:
    return {"role": "user", "text": text, "calls": []}


class Turn:
    def __init__(
        self, editor: Peer, history: History, tools: Tools, model: Model, window: int
    ) -> None:
        self.editor, self.history, self.tools = editor, history, tools
        self.model, self.window = model, window
        self.cancelled: Future[Any] = Future()

    def cancel(self) -> None:
        if not self.cancelled.done():
            self.cancelled.set_result(None)

    def stop_if_cancelled(self) -> None:
        if self.cancelled.done():
            raise Cancelled

    def wait(self, work: Future[T]) -> T:
        wait([work, self.cancelled], return_when=FIRST_COMPLETED)
        self.stop_if_cancelled()
        return work.result()

    def ask_model(self, messages: list[Json]) -> Json:
        self.stop_if_cancelled()
        return self.wait(background(self.model.ask, messages, self.tools.offered))

    def update(self, kind: str, **members: object) -> None:
        update = {"sessionUpdate": kind, **members}
        params = {"sessionId": self.history.session_id, "update": update}
        self.editor.send(method="session/update", params=params)
