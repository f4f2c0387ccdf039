"""Faults in the guard around a tool, and in the account of what ran."""

from contextlib import suppress

from bugs.registry import fault
from compactor import Compactor
from port import Refusal
from records import Call, Outcome


@fault
class NoLatticeNoGuard(Compactor):
    """AGT-17: with no lattice open, there seems to be nothing to enforce."""

    def authorize(self, call: Call) -> bool:
        try:
            return super().authorize(call)
        except Refusal as refusal:
            if str(refusal).startswith("not-open"):
                return False
            raise


@fault
class GuardsEveryTool(Compactor):
    """LAT-33: any tool counts as a write."""

    def authorize(self, call: Call) -> bool:
        return super().authorize({**call, "name": "write"})


@fault
class GuardsOnlyWrite(Compactor):
    """AGT-17: the host has a list of its own, which lacks `edit` and `bash`."""

    def authorize(self, call: Call) -> bool:
        return call["name"] == "write" and super().authorize(call)


@fault
class AuthorizesOncePerTurn(Compactor):
    """AGT-17: a turn's first call speaks for the others."""

    def authorize(self, call: Call) -> bool:
        return call is self.run["thread"]["calls"][0] and super().authorize(call)


@fault
class RefreshesUnseen(Compactor):
    """LAT-7: the host reads the contract before each call, and shows it to nobody."""

    def authorize(self, call: Call) -> bool:
        self.lattice("refresh", {})
        return super().authorize(call)


@fault
class CountsUnsentReading(Compactor):
    """AGT-28: a turn's calls run in order, each on the readings before it."""

    def rank(self, call: Call) -> int:
        return 0


@fault
class AuthorizesBeforePause(Compactor):
    """AGT-17: a gated call is authorised when it is shown, and not after its approval."""

    def pause(self) -> Outcome:
        for call in self.batch().values():
            super().authorize(call)
        return super().pause()

    def authorize(self, call: Call) -> bool:
        return "decision" in call or super().authorize(call)


@fault
class RejectionIsOwed(Compactor):
    """AGT-18: a rejected call goes through the guard, and is reported as failed."""

    def is_rejected(self, call: Call) -> bool:
        return False

    def act(self, call: Call) -> tuple[str, str]:
        return ("failed", "Declined.") if super().is_rejected(call) else super().act(call)


@fault
class FailureIsNotRun(Compactor):
    """AGT-18: a tool that failed is taken to have changed nothing."""

    def report(self, call: Call, outcome: str) -> None:
        super().report(call, "not-run" if outcome == "failed" else outcome)


@fault
class LostIsNotRun(Compactor):
    """AGT-18: a call with no stored result is taken never to have run."""

    def report(self, call: Call, outcome: str) -> None:
        super().report(call, "not-run" if outcome == "unknown" else outcome)


@fault
class LostIsUnreported(Compactor):
    """AGT-18: after a kill the debt stays `running`, which no checkpoint clears."""

    def recover(self, call: Call) -> str:
        return "The call was interrupted."


class SettlesDebts(Compactor):
    def settle_debt(self) -> None:
        with suppress(Refusal):
            receipt = self.lattice("refresh", {})["receipt"]
            entry = {"summary": "Automatic checkpoint", "refs": [], "complete": False}
            self.lattice("checkpoint", {"receipt": receipt, **entry})


@fault
class RefreshSettlesDebt(SettlesDebts):
    """LAT-36: a refresh starts afresh, with a checkpoint that the model never made."""

    def plan(self, call: Call) -> str:
        if call["name"] == "lattice_refresh_context":
            self.settle_debt()
        return super().plan(call)


@fault
class CompactionSettlesDebt(SettlesDebts):
    """AGT-21: a compaction makes such a checkpoint."""

    def void_reading(self) -> None:
        self.settle_debt()
        super().void_reading()
