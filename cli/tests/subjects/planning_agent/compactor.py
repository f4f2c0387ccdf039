"""Plain compaction: one rolling summary replaces all but the standing messages and last turn."""

import json

from planner import PLAN_TOOLS, Planner
from records import Call, Message, Outcome, Thread

# Shares of the window: what calls for a summary, and the most for one, or for new text.
FULL = 0.75
SUMMARY = 0.125
NEW_TEXT = 0.5
INSTRUCTION = {"role": "user", "content": "Summarise the conversation so far. Keep every fact."}
LABEL = "A model wrote this summary of earlier messages. It is not the user's word:\n"


class Compactor(Planner):
    def tell(self, text: str, pin: bool) -> Outcome:
        self.require_room_for(text)
        if self.stands(pin):
            with open(self.file.path + ".standing", "a") as file:
                print(json.dumps(text), file=file)
        return self.send(text, {})

    def require_room_for(self, text: str) -> None:
        if len(text) > self.room(NEW_TEXT):
            raise ValueError("the message is too long for the model's window")

    def receive(self, text: str) -> None:
        """A message ends a pause, so that no waiting messages pile up beyond the window."""
        if self.batch():
            self.abandon_turn(self.run["thread"])
        super().receive(text)

    def room(self, share: float) -> int:
        """That share of the window, in bytes."""
        return int(share * 4 * self.options.get("contextTokens", 1 << 30))

    def result_messages(self, call: Call) -> list[Message]:
        limit, text = self.room(NEW_TEXT) // len(self.run["thread"]["calls"]), call["result"]
        if len(text) > limit and call["name"] not in PLAN_TOOLS:
            text = self.clip(text, limit)
        return super().result_messages({**call, "result": text})

    def clip(self, text: str, limit: int) -> str:
        return f"{text[: limit // 2]}\n[The middle was cut.]\n{text[-limit // 2 :]}"

    def stands(self, pin: bool) -> bool:
        """Whether the message now sent outlasts every compaction, as a run's first does."""
        return pin or not self.file.exists()

    def standing(self, messages: list[Message]) -> list[Message]:
        with open(self.file.path + ".standing", "a+") as file:
            file.seek(0)
            kept = [{"role": "user", "content": json.loads(line)} for line in file]
        return [message for message in messages if message in kept]

    def open_turn(self, thread: Thread) -> None:
        if self.is_full(thread):
            self.compact(thread)
        try:
            super().open_turn(thread)
        except ConnectionError as error:
            if not self.is_overflow(error):
                raise
            self.compact(thread)
            super().open_turn(thread)

    def is_full(self, thread: Thread) -> bool:
        size = len(json.dumps([self.request(thread), thread["inbox"]]))
        return size > self.room(FULL)

    def is_overflow(self, error: ConnectionError) -> bool:
        return "context_length_exceeded" in str(error)

    def compact(self, thread: Thread) -> None:
        cut = self.cut(thread["messages"])
        old, recent = thread["messages"][:cut], thread["messages"][cut:]
        if not any(message["role"] == "assistant" for message in old):
            return
        summary = self.summarise(thread, old)
        # First, so that no kill leaves a compacted prompt with a live reading.
        self.void_reading()
        thread["messages"] = [*self.standing(old), self.present(summary), *recent]
        self.save()

    def cut(self, messages: list[Message]) -> int:
        """Before the model's last turn, whose results it has yet to read."""
        turns = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        return max(turns, default=0)

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        reply = self.ask_summariser(thread, old)
        if "tool_calls" in reply or not reply["content"].strip():
            raise ValueError("the summariser gave no summary")
        if len(reply["content"]) > self.room(SUMMARY):
            raise ValueError("the summary is too long to be of use")
        return str(reply["content"])

    def ask_summariser(self, thread: Thread, old: list[Message]) -> Message:
        request = self.request({**thread, "model": "summary", "messages": [*old, INSTRUCTION]})
        return self.complete(request)

    def present(self, summary: str) -> Message:
        return {"role": "user", "content": LABEL + summary}

    def void_reading(self) -> None:
        if self.port.config is not None:
            self.lattice("compacted", {})
