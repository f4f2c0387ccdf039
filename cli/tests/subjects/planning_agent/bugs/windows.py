"""Faults that show when a compaction meets another event, or one turn outgrows the window."""

from typing import ClassVar

from bugs.registry import fault
from compactor import INSTRUCTION, LABEL, Compactor
from records import Message, Run, Thread
from stage import Stream


def is_summary(message: Message) -> bool:
    return str(message["content"]).startswith(LABEL)


@fault
class CompactsUntilItFits(Compactor):
    """Field fault 22, AGT-35: asks for another summary for as long as the last is too long."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        while len(summary := str(self.ask_summariser(thread, old)["content"])) > self.room(0.75):
            old = [self.present(summary)]
        return summary


class TakesPartOfASummary(Compactor):
    """Keeps what came of a summary whose reply has this finish reason."""

    reason: str | None

    def ask_summariser(self, thread: Thread, old: list[Message]) -> Message:
        stream = Stream()
        request = self.request({**thread, "model": "summary", "messages": [*old, INSTRUCTION]})
        try:
            return stream.complete(self.setup["modelUrl"], request)
        except ConnectionError:
            if stream.finish != self.reason:
                raise
            return stream.message()


@fault
class TakesCutSummary(TakesPartOfASummary):
    """AGT-24: the end of the stream is the end of the summary."""

    reason = None


@fault
class TakesLimitedSummary(TakesPartOfASummary):
    """AGT-47: so is the token limit."""

    reason = "length"


@fault
class CompactsPendingCall(Compactor):
    """Field fault 23, AGT-38: messages over a pause bring on a compaction that takes its call."""

    def receive(self, text: str) -> None:
        thread = self.run["thread"]
        thread["inbox"].append(text)
        if self.batch() and self.is_full(thread):
            old = thread["messages"][:-1]
            thread["messages"] = [*self.standing(old), self.present(self.summarise(thread, old))]


@fault
class SummaryInMemory(Compactor):
    """AGT-39: the shortened history is stored, and its summary is kept by the process."""

    known: ClassVar[set[str]] = set()

    def load(self) -> Run:
        run = super().load()
        if self.file.path not in self.known:
            messages = run["thread"]["messages"]
            messages[:] = [message for message in messages if not is_summary(message)]
        return run

    def save(self) -> None:
        self.known.add(self.file.path)
        super().save()


@fault
class DeletesBeforeSummary(Compactor):
    """AGT-40: the old messages are deleted, and then the summary is asked for."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        rest: Thread = {
            **thread,
            "messages": [*self.standing(old), *thread["messages"][len(old) :]],
        }
        self.file.write({**self.run, "thread": rest})
        return super().summarise(thread, old)


@fault
class StoresSummaryWithReply(Compactor):
    """AGT-40: the cut is stored at once, and the summary with the model's next reply."""

    def compact(self, thread: Thread) -> None:
        super().compact(thread)
        rest = [message for message in thread["messages"] if not is_summary(message)]
        self.file.write({**self.run, "thread": {**thread, "messages": rest}})


@fault
class CutsAtUserMessage(Compactor):
    """Field fault 24, AGT-40: the current turn is never compacted."""

    def cut(self, messages: list[Message]) -> int:
        return max((at for at, it in enumerate(messages) if it["role"] == "user"), default=0)


@fault
class SummarisesEarlierTurns(Compactor):
    """Field fault 24, AGT-40: the summary ends at the last user message, and the cut lies later."""

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        said = [at for at, it in enumerate(thread["messages"]) if it["role"] == "user"]
        asked = [at for at in said if not is_summary(thread["messages"][at])]
        return super().summarise(thread, old[: asked[-1]] if len(asked) > 1 else old)


@fault
class KeepsResultsWhole(Compactor):
    """Field fault 25, AGT-40: the newest turn is sent as it is."""

    def clip(self, text: str, limit: int) -> str:
        return text


@fault
class LimitsEachResult(Compactor):
    """AGT-40: the limit is for one result, and not for a turn's."""

    def clip(self, text: str, limit: int) -> str:
        return text[: self.room(0.5)]


@fault
class KeepsGiantMessage(Compactor):
    """AGT-40: a message that can never fit is stored, and is in every request from then on."""

    def require_room_for(self, text: str) -> None:
        pass


@fault
class OverflowDropsLastStep(Compactor):
    """AGT-31: makes room by dropping the step that overflowed."""

    def is_overflow(self, error: ConnectionError) -> bool:
        messages = self.run["thread"]["messages"]
        if super().is_overflow(error) and messages[-1]["role"] == "tool":
            del messages[self.cut(messages) :]
        return super().is_overflow(error)


@fault
class CompactsUnreadResult(Compactor):
    """AGT-31: a result is cut that neither the model nor the summariser has been sent."""

    def compact(self, thread: Thread) -> None:
        old = thread["messages"][: self.cut(thread["messages"])]
        super().compact(thread)
        if thread["messages"][: len(old)] != old:
            del thread["messages"][self.cut(thread["messages"]) :]


@fault
class SkipsWhatItKept(Compactor):
    """AGT-22: a summary is made of the last one and what came after it, not what it kept."""

    kept: ClassVar[list[Message]] = []

    def cut(self, messages: list[Message]) -> int:
        turns = [at for at, message in enumerate(messages) if message["role"] == "user"]
        return max(turns, default=0)

    def summarise(self, thread: Thread, old: list[Message]) -> str:
        skipped, self.kept[:] = list(self.kept), thread["messages"][len(old) :]
        return super().summarise(thread, [it for it in old if not is_skipped(it, skipped)])


def is_skipped(message: Message, skipped: list[Message]) -> bool:
    return message["role"] == "user" and message in skipped
