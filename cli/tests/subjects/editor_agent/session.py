"""A turn from the user's message to its stop reason."""

import uuid
from concurrent.futures import Future
from contextlib import AbstractContextManager

from compactor import Compactor
from gate import Gate
from rpc import Json, background
from turn import Cancelled, user


class Session(Gate, Compactor):
    busy = False

    def start(self, text: str) -> Future[Json]:
        """Runs on the thread that reads the editor, so that no later cancellation is missed."""
        if self.busy:
            refusal: Future[Json] = Future()
            refusal.set_exception(RuntimeError("A turn is under way."))
            return refusal
        self.busy, self.cancelled = True, Future()
        return background(self.turn, text)

    def turn(self, text: str) -> Json:
        try:
            with self.lock():
                self.restore()
                if not self.history.messages:
                    background(self.find_title, text)
                self.history.append(event="message", **user(text))
                self.work()
            self.stop_if_cancelled()
            return {"stopReason": "end_turn"}
        except Cancelled:
            return {"stopReason": "cancelled"}
        finally:
            self.busy = False

    def lock(self) -> AbstractContextManager[None]:
        return self.history.locked()

    def restore(self) -> None:
        # Another process may have had a turn since this one's last.
        self.history.read()
        for call in self.history.open_calls():
            self.recover(call)

    def work(self) -> None:
        while True:
            reply = self.next_reply()
            self.make_ids_unique(reply["calls"])
            self.history.append(event="message", **reply)
            self.say(reply)
            if not reply["calls"] or not self.settle_all(reply["calls"]):
                return

    def make_ids_unique(self, calls: list[Json]) -> None:
        taken = set(self.history.calls)
        for call in calls:
            if call["id"] in taken:
                call["id"] = f"toolu_{uuid.uuid4().hex}"
            taken.add(call["id"])

    def find_title(self, text: str) -> None:
        reply = self.model.ask([user(f"Give a short title to this request:\n{text}")], [])
        self.update("session_info_update", title=reply["text"])

    def say(self, message: Json) -> None:
        kind = "user_message_chunk" if message["role"] == "user" else "agent_message_chunk"
        if message["text"]:
            self.update(kind, content={"type": "text", "text": message["text"]})

    def replay(self) -> None:
        for message in self.history.messages:
            self.say(message)
            for call in message["calls"]:
                status = "failed" if call.get("failed", True) else "completed"
                self.update("tool_call", status=status, **self.show(call))
