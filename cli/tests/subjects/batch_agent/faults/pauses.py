"""Faults in what a pause shows, keeps and leaves open."""

import threading
import time
from typing import ClassVar

from agent import Agent
from faults.registry import fault
from records import Call, Decision, Outcome, Run, Thread, open_calls


@fault("one-id-for-all")
class OneIdForAll(Agent):
    """Field fault 3, AGT-7: the id names the pause, and not the call."""

    def show(self, shown_id: str, call: Call) -> dict[str, str]:
        return super().show(next(iter(self.batch())), call)

    def name_pending_calls(self, decisions: list[Decision]) -> bool:
        return decisions[0]["callId"] in self.batch()

    def decide(self, decisions: list[Decision]) -> None:
        super().decide([{**decisions[-1], "callId": shown_id} for shown_id in self.batch()])


@fault("shows-delegation")
class ShowsDelegation(Agent):
    """Field fault 7, AGT-13: the person sees the parent's call, and approves the child's."""

    def show(self, shown_id: str, call: Call) -> dict[str, str]:
        parents = (parent for parent in self.run["thread"]["calls"] if "child" in parent)
        return super().show(shown_id, next(parents, call))


@fault("context-drops-decisions")
class ContextDropsDecisions(Agent):
    """Field fault 5: decisions live in the context, which the application's value replaces."""

    def decide(self, decisions: list[Decision]) -> None:
        if self.context is None:
            super().decide(decisions)


@fault("drops-context")
class DropsContext(Agent):
    """Field fault 5: the restored run's empty context replaces the application's."""

    def load(self) -> Run:
        self.context = None
        return super().load()


class RunsSiblingsEarly(Agent):
    """Runs a turn's allowed calls before it pauses, which is sound in itself."""

    def pause(self) -> Outcome:
        for call in list(open_calls(self.run["thread"])):
            if self.policy(call["name"]) == "allow":
                self.run_sibling(call)
        return super().pause()

    def run_sibling(self, call: Call) -> None:
        self.settle(call)


@fault("loses-sibling-result")
class LosesSiblingResult(RunsSiblingsEarly):
    """Field fault 6, AGT-8: the pause stores that a sibling ran, but not its result."""

    def run_sibling(self, call: Call) -> None:
        self.mark_started(call)
        self.execute(call)


@fault("reruns-sibling")
class RerunsSibling(RunsSiblingsEarly):
    """Field fault 6, AGT-8: a resume starts the whole turn again."""

    def run_sibling(self, call: Call) -> None:
        self.execute(call)


@fault("memory-only")
class MemoryOnly(Agent):
    """AGT-8: the pending calls live in the process alone."""

    turns: ClassVar[dict[str, list[Call]]] = {}

    def save(self) -> None:
        self.turns[self.file.path] = self.run["thread"]["calls"]
        thread: Thread = {**self.run["thread"], "calls": []}
        self.file.write({**self.run, "thread": thread})

    def load(self) -> Run:
        if self.file.path not in self.turns:
            raise LookupError("this process does not know the run")
        run = super().load()
        run["thread"]["calls"] = self.turns[self.file.path]
        return run


@fault("leaves-sibling-running")
class LeavesSiblingRunning(RunsSiblingsEarly):
    """AGT-8: gives a slow sibling a moment, and then pauses without it."""

    def run_sibling(self, call: Call) -> None:
        worker = threading.Thread(target=self.settle, args=(call,), daemon=True)
        worker.start()
        worker.join(0.25)


@fault("asks-model-while-paused")
class AsksModelWhilePaused(Agent):
    """AGT-8: keeps the provider's cache warm while the person thinks."""

    def pause(self) -> Outcome:
        outcome = super().pause()
        threading.Thread(target=self.keep_warm, daemon=True).start()
        return outcome

    def keep_warm(self) -> None:
        while True:
            time.sleep(0.05)
            self.complete(self.request(self.run["thread"]))
