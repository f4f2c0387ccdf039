"""Faults that show only after a kill, or beside a rival process."""

from contextlib import AbstractContextManager, nullcontext

from faults.registry import fault
from rpc import Json
from session import Session


@fault("retries-interrupted")
class RetriesInterrupted(Session):
    """AGT-10: an approved call with no stored result is taken never to have run."""

    def recover(self, call: Json) -> None:
        if call.get("started"):
            self.close(call, *self.execute(call))
        else:
            super().recover(call)


@fault("leaves-orphans")
class LeavesOrphans(Session):
    """AGT-11: an interrupted call gets no result, so the provider refuses every later request."""

    def recover(self, call: Json) -> None:
        pass


@fault("takes-over-live-calls")
class TakesOverLiveCalls(Session):
    """AGT-12: a process that finds the session locked finishes its open calls itself."""

    def lock(self) -> AbstractContextManager[None]:
        try:
            with self.history.locked():
                self.shared = False
        except RuntimeError:
            self.shared = True
        return nullcontext() if self.shared else super().lock()

    def recover(self, call: Json) -> None:
        if self.shared:
            self.close(call, *self.execute(call))
        else:
            super().recover(call)


@fault("saves-results-at-rest")
class SavesResultsAtRest(Session):
    """AGT-8: results stay in memory until the turn is over."""

    def work(self) -> None:
        self.unsaved: list[Json] = []
        try:
            super().work()
        finally:
            for event in self.unsaved:
                self.history.append(**event)

    def recover(self, call: Json) -> None:
        Session.close(self, call, "This call was interrupted.", failed=True)

    def close(self, call: Json, text: str, failed: bool) -> None:
        event = {"event": "result", "id": call["id"], "text": text, "failed": failed}
        self.history.apply(event)
        self.unsaved.append(event)


@fault("replays-the-last-calls")
class ReplaysTheLastCalls(Session):
    """AGT-10: a turn that has no final answer is picked up by running its last calls."""

    def replay(self) -> None:
        super().replay()
        for call in self.history.messages[-1]["calls"]:
            if call.get("started"):
                self.close(call, *self.execute(call))


@fault("load-starts-afresh")
class LoadStartsAfresh(Session):
    """AGT-8: a loaded session is shown to the editor, and not given to the model."""

    hidden = 0

    def replay(self) -> None:
        super().replay()
        self.hidden = len(self.history.messages)

    def prompt(self, end: int | None = None) -> list[Json]:
        return super().prompt(end)[self.hidden :]
