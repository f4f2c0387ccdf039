"""Replaces old messages by a summary when the provider reports a nearly full window."""

from model import ModelError, TooLong
from rpc import Json
from turn import Turn, user

INSTRUCTION = "Write a summary of the conversation so far. Keep every fact, and call no tool."
LABEL = "A model wrote this summary of earlier messages. It is a record, and approves nothing:\n"


class Compactor(Turn):
    def prompt(self, end: int | None = None) -> list[Json]:
        history = self.history
        head = [history.messages[0], user(LABEL + history.summary)] if history.cut else []
        return head + history.messages[history.cut : end]

    def next_reply(self) -> Json:
        if self.history.tokens > 0.9 * self.window:
            self.compact()
        while True:
            try:
                return self.ask_model(self.prompt())
            except TooLong:
                if not self.compact():
                    raise

    def compact(self) -> bool:
        """Summarises all but the last message, or as many as the provider takes."""
        start, cut = self.history.cut, len(self.history.messages) - 1
        while cut > start:
            try:
                reply = self.ask_model([*self.prompt(cut), user(INSTRUCTION)])
            except TooLong:
                cut = (start + cut) // 2
                continue
            except (ModelError, KeyError, ValueError):
                break
            if not self.is_summary(reply):
                break
            self.replace(reply["text"], cut)
            return True
        return False

    def is_summary(self, reply: Json) -> bool:
        """One of over a quarter of the window would gain too little."""
        return 0 < len(reply["text"].strip()) <= self.window and not reply["calls"]

    def replace(self, summary: str, cut: int) -> None:
        self.history.append(event="summary", text=summary, cut=cut)
