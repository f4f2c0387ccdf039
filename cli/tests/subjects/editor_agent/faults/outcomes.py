"""Faults in what the model is told of a call, and in what a cancel or a load keeps."""

from concurrent.futures import wait

from faults.registry import fault
from rpc import Json, background
from session import Session
from turn import Cancelled


@fault("rejection-is-success")
class RejectionIsSuccess(Session):
    """AGT-32: a rejected call is closed as one that has completed."""

    def reject(self, call: Json) -> None:
        self.close(call, "Tool call completed.", failed=False)


@fault("interrupted-is-not-run")
class InterruptedIsNotRun(Session):
    """AGT-32: every call that was left open gets the same words."""

    def recover(self, call: Json) -> None:
        self.close(call, "The call was interrupted, and did not run.", failed=True)


@fault("sibling-starts-after-cancel")
class SiblingStartsAfterCancel(Session):
    """ACP-1: approved calls run from a queue, which a cancel does not empty."""

    def settle_all(self, calls: list[Json]) -> bool:
        questions = [background(self.approves, call) for call in calls]
        wait(questions)
        if not all(question.result() for question in questions):
            for call in calls:
                self.reject(call)
            return False
        self.wait(background(self.run_queue, calls))
        return True

    def run_queue(self, calls: list[Json]) -> None:
        for call in calls:
            self.mark_started(call)
            self.close(call, *self.tools.run(call["name"], call["input"]))


@fault("cancel-loses-history")
class CancelLosesHistory(Session):
    """AGT-39: a cancel ends the conversation's object, and the next message gets a new one."""

    hidden = 0

    def work(self) -> None:
        try:
            super().work()
        except Cancelled:
            self.hidden = len(self.history.messages)
            raise

    def prompt(self, end: int | None = None) -> list[Json]:
        return super().prompt(end)[self.hidden :]


@fault("cancel-loses-summary")
class CancelLosesSummary(Session):
    """AGT-40: a summary that a cancel cut short is stored as an empty one."""

    def compact(self) -> bool:
        try:
            return super().compact()
        except Cancelled:
            self.replace("", len(self.history.messages) - 1)
            raise


@fault("load-loses-summary")
class LoadLosesSummary(Session):
    """AGT-39: a loaded session has its cut, and not the summary that stands for the rest."""

    def replay(self) -> None:
        super().replay()
        if self.history.cut:
            self.replace("", self.history.cut)


@fault("load-loses-answers")
class LoadLosesAnswers(Session):
    """AGT-39: a loaded session has the user's messages and the calls, and not the model's text."""

    loaded = 0

    def replay(self) -> None:
        super().replay()
        self.loaded = len(self.history.messages)

    def restore(self) -> None:
        super().restore()
        for message in self.history.messages[: self.loaded]:
            if message["role"] == "assistant":
                message["text"] = ""
