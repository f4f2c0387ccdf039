"""Faults in the optional features: cancels, edits, `always`, and messages with ids or decisions."""

from pathlib import Path
from typing import ClassVar

from agent import Agent
from cancel import SIGNAL
from faults.registry import fault
from records import Call, Decision, Outcome, Policy, Run, Thread


@fault("cancel-stops-one-call")
class CancelStopsOneCall(Agent):
    """Field fault 26, AGT-42: the cancel breaks the running call, and the next one starts."""

    def settle_turn(self, thread: Thread) -> bool:
        self.was_cancelled = False
        try:
            return super().settle_turn(thread)
        finally:
            SIGNAL.is_set |= self.was_cancelled

    def lose(self, call: Call) -> str:
        self.was_cancelled |= SIGNAL.is_set
        SIGNAL.clear()
        return super().lose(call)


@fault("cancel-keeps-the-pause")
class CancelKeepsThePause(Agent):
    """AGT-42: a cancel at a pause finds nothing running, and so changes nothing."""

    def cancel(self) -> Outcome:
        return {"status": "cancelled"}


@fault("cancel-rolls-back")
class CancelRollsBack(Agent):
    """Field fault 26, AGT-31: a cancelled turn is taken out of the history."""

    def abandon_turn(self, thread: Thread) -> None:
        thread["calls"] = []
        while thread["messages"] and thread["messages"][-1]["role"] != "user":
            thread["messages"].pop()


@fault("cancelled-is-success")
class CancelledIsSuccess(Agent):
    """AGT-32: open calls are closed with a stock result."""

    def abandon(self, call: Call) -> str:
        return "OK"


@fault("always-covers-every-run")
class AlwaysCoversEveryRun(Agent):
    """Field fault 27, AGT-45: the permit is stored beside the runs, and not in one."""

    def allow(self, call: Call) -> None:
        Path(self.setup["dir"], f"{call['name']}.allowed").touch()

    def policy(self, name: str) -> Policy:
        is_allowed = Path(self.setup["dir"], f"{name}.allowed").exists()
        return "allow" if is_allowed else super().policy(name)


@fault("always-covers-every-tool")
class AlwaysCoversEveryTool(Agent):
    """AGT-45: `always` switches the run's gate off."""

    def allow(self, call: Call) -> None:
        self.run["policy"] |= {name: "allow" for name in self.tools if self.policy(name) == "ask"}


@fault("resume-drops-text")
class ResumeDropsText(Agent):
    """AGT-43: a resume with decisions has no place for a message."""

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        self.text = None if decisions else self.text
        return super().resume(token, decisions)


@fault("text-overtakes-decisions")
class TextOvertakesDecisions(Agent):
    """Field fault 14, AGT-43: a request with a message is a new turn, whatever else it has."""

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        if self.text is None:
            return super().resume(token, decisions)
        self.run = self.load()
        self.run["thread"]["calls"] = []
        self.run["thread"]["messages"].pop()
        self.receive(self.text)
        return self.proceed()


@fault("ignores-edit")
class IgnoresEdit(Agent):
    """AGT-44: the tool is given the model's own call."""

    def edit(self, call: Call, arguments: str) -> None:
        pass


@fault("edit-left-unsaid")
class EditLeftUnsaid(Agent):
    """AGT-44: the model takes the result for that of its own arguments."""

    def show_edit(self, thread: Thread, call: Call) -> None:
        pass


@fault("edits-in-memory")
class EditsInMemory(Agent):
    """AGT-44: takes decisions one by one, and stores of each only whether it approves."""

    edits: ClassVar[dict[str, str]] = {}

    def decide(self, decisions: list[Decision]) -> None:
        batch = self.batch()
        for decision in decisions:
            call = batch[decision["callId"]]
            call["decision"] = decision
            self.edits[call["id"]] = decision.get("arguments", call["arguments"])

    def settle(self, call: Call) -> None:
        call["arguments"] = self.edits.get(call["id"], call["arguments"])
        super().settle(call)


@fault("message-ids-in-memory")
class MessageIdsInMemory(Agent):
    """Field fault 28, AGT-46: only the process that took a message knows its id."""

    known: ClassVar[set[str]] = set()

    def load(self) -> Run:
        run = super().load()
        return run if self.file.path in self.known else {**run, "outcomes": {}}

    def save(self) -> None:
        self.known.add(self.file.path)
        super().save()


@fault("id-stored-with-answer")
class IdStoredWithAnswer(Agent):
    """Field fault 28, AGT-46: a message counts as seen once it has been answered."""

    def load(self) -> Run:
        run = super().load()
        return {**run, "outcomes": {name: it for name, it in run["outcomes"].items() if it}}


@fault("repeat-gets-no-answer")
class RepeatGetsNoAnswer(Agent):
    """AGT-46: a message that has come before is acknowledged, and no more."""

    def repeat(self, outcome: Outcome | None) -> Outcome:
        return {"status": "done", "text": ""}


@fault("text-is-the-id")
class TextIsTheId(Agent):
    """AGT-46: a message is known by its words."""

    def send(self, text: str, policy: dict[str, Policy]) -> Outcome:
        self.message_id = self.message_id and text
        return super().send(text, policy)
