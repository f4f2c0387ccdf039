"""Faults in what a compaction keeps."""

from faults.registry import fault
from rpc import Json
from session import Session


@fault("summary-skips-the-last-summary")
class SummarySkipsTheLastSummary(Session):
    """AGT-22: the summariser sees only the messages since the last summary."""

    def prompt(self, end: int | None = None) -> list[Json]:
        messages = super().prompt(end)
        if end is not None and self.history.cut:
            del messages[1]
        return messages


@fault("takes-blank-summary")
class TakesBlankSummary(Session):
    """AGT-24: any reply is a summary."""

    def is_summary(self, reply: Json) -> bool:
        return True


@fault("cut-splits-a-pair")
class CutSplitsAPair(Session):
    """AGT-23: the kept messages start with a call whose result went into the summary."""

    def prompt(self, end: int | None = None) -> list[Json]:
        messages = super().prompt(end)
        folded = [c for m in self.history.messages[: self.history.cut] for c in m["calls"]]
        if folded:
            bare = {key: folded[-1][key] for key in ("id", "name", "input")}
            messages.insert(2, {"role": "assistant", "text": "", "calls": [bare]})
        return messages
