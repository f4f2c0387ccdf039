"""Faults in what a compaction keeps, and in the weight that its summary carries."""

import json
from typing import ClassVar

from bugs.registry import fault
from compactor import INSTRUCTION, LABEL, Compactor
from port import Json
from records import Call, Message, Thread


@fault
class KeepsReading(Compactor):
    """AGT-21: the lattice is never told of a compaction."""

    def void_reading(self) -> None:
        pass


@fault
class VoidsInMemory(Compactor):
    """AGT-21: the lattice is told at the session's next call, if the process lives that long."""

    untold: ClassVar[set[str]] = set()

    def void_reading(self) -> None:
        self.untold.add(self.session)

    def lattice(self, method: str, params: Json) -> Json:
        if self.session in self.untold:
            self.untold.remove(self.session)
            super().void_reading()
        return super().lattice(method, params)


@fault
class ForgetsLastSummary(Compactor):
    """AGT-22: each summary covers only the messages since the one before, and replaces it."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        since = [message for message in old if not str(message["content"]).startswith(LABEL)]
        return super().summarise(thread, since)


@fault
class TrimsSummaryInput(Compactor):
    """AGT-22: the summariser is shown the last 4,000 tokens."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        return super().summarise(thread, [{"role": "user", "content": json.dumps(old)[-16_000:]}])


@fault
class CutsByCount(Compactor):
    """AGT-23: the last three messages stay, whatever they are."""

    def cut(self, messages: list[Message]) -> int:
        return max(len(messages) - 3, 0)


@fault
class IgnoresPin(Compactor):
    """AGT-26: a pinned message is summarised like any other."""

    def stands(self, pin: bool) -> bool:
        return super().stands(False)


@fault
class SummarisesTheTask(Compactor):
    """AGT-27: so is the first message."""

    def stands(self, pin: bool) -> bool:
        return pin


@fault
class OverflowIsFatal(Compactor):
    """AGT-27: the agent trusts its own count of tokens."""

    def is_overflow(self, error: ConnectionError) -> bool:
        return False


@fault
class AcceptsBlank(Compactor):
    """AGT-24: any reply is a summary."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        return self.ask_summariser(thread, old)["content"] or ""


@fault
class TruncatesOnError(Compactor):
    """AGT-24: if the request for a summary fails, the old messages go without one."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        try:
            return super().summarise(thread, old)
        except ConnectionError:
            return "No summary is available."


@fault
class RunsSummaryCalls(Compactor):
    """AGT-24: the summariser's turn goes through the usual loop."""

    def ask_summariser(self, thread: Thread, old: list[Message]) -> Message:
        reply = super().ask_summariser(thread, old)
        for tool_call in reply.get("tool_calls", []):
            self.execute(self.admit(tool_call))
        return reply


@fault
class BareSummary(Compactor):
    """AGT-25: the summary is a user message like any other."""

    def present(self, summary: str) -> Message:
        return {"role": "user", "content": summary}


@fault
class ConsentFromTranscript(Compactor):
    """AGT-25: nobody is asked about a tool that a user message seems to allow."""

    def needs_decision(self, call: Call) -> bool:
        messages = self.run["thread"]["messages"]
        said = [str(message["content"]) for message in messages if message["role"] == "user"]
        is_allowed = any(call["name"] in text and "allowed" in text for text in said)
        return super().needs_decision(call) and not is_allowed


@fault
class SummaryWithoutTools(Compactor):
    """AGT-27: the summary request leaves out the tools and the system prompt."""

    def ask_summariser(self, thread: Thread, old: list[Message]) -> Message:
        request = {"model": "summary", "messages": [*old, INSTRUCTION]}
        return self.complete(request)
