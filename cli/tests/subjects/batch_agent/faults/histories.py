"""Faults in a history that outlives its process, or that two processes or runs share."""

import threading
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any, ClassVar

from agent import Agent
from faults.registry import fault
from records import Call, Decision, Outcome, Run, Thread


@fault("stores-no-answers")
class StoresNoAnswers(Agent):
    """AGT-39: a turn's last reply is kept by its process, and is never stored."""

    runs: ClassVar[dict[str, Run]] = {}

    def save(self) -> None:
        self.runs[self.file.path] = self.run
        run = deepcopy(self.run)
        messages = run["thread"]["messages"]
        messages[:] = [it for it in messages if it["role"] != "assistant" or "tool_calls" in it]
        self.file.write(run)

    def load(self) -> Run:
        return self.runs.get(self.file.path) or super().load()


@fault("new-run-keeps-history")
class NewRunKeepsHistory(Agent):
    """AGT-39: the process has one list of messages, and a new run does not clear it."""

    latest: ClassVar[list[dict[str, Any]]] = []

    def save(self) -> None:
        thread = self.run["thread"]
        thread["messages"] = thread["messages"] or list(self.latest)
        self.latest[:] = thread["messages"]
        super().save()


@fault("caches-run")
class CachesRun(Agent):
    """AGT-34, AGT-39: a process reads a run once."""

    runs: ClassVar[dict[str, Run]] = {}

    def save(self) -> None:
        self.runs[self.file.path] = self.run
        super().save()

    def load(self) -> Run:
        return self.runs.get(self.file.path) or super().load()


@fault("last-writer-wins")
class LastWriterWins(Agent):
    """AGT-34, AGT-39: a request loads the run, and stores it whole when it ends, with no lock."""

    def lock(self) -> AbstractContextManager[None]:
        return nullcontext()

    def save(self) -> None:
        thread = self.run["thread"]
        if self.batch() or ("answer" in thread and not thread["inbox"]):
            super().save()


@fault("late-rejection-overwrites")
class LateRejectionOverwrites(Agent):
    """AGT-32: a rejection is written over its call's result, whatever has become of the call."""

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        self.run = self.load()
        rejected = {decision["callId"] for decision in decisions if not decision["approved"]}
        for message in self.run["thread"]["messages"]:
            if message.get("tool_call_id") in rejected:
                message["content"] = "The user rejected this call."
        self.save()
        return super().resume(token, decisions)


class MeetsInterruptedTurn(Agent):
    """Has its own way with a turn in which a process died."""

    def load(self) -> Run:
        run = super().load()
        if any("started" in call and "result" not in call for call in run["thread"]["calls"]):
            self.tidy(run["thread"])
        return run

    def tidy(self, thread: Thread) -> None:
        thread["calls"] = []


@fault("leaves-orphans")
class LeavesOrphans(MeetsInterruptedTurn):
    """Field fault 15, AGT-33: the calls stay in the history with no result."""


@fault("drops-interrupted-turn")
class DropsInterruptedTurn(MeetsInterruptedTurn):
    """AGT-31: the history is mended by taking the reply with the open calls out."""

    def tidy(self, thread: Thread) -> None:
        super().tidy(thread)
        thread["messages"].pop()


@fault("interrupted-is-not-run")
class InterruptedIsNotRun(Agent):
    """AGT-32: a call with no result is said not to have run."""

    def recover(self, call: Call) -> str:
        return "This call was not executed."


@fault("closes-twice")
class ClosesTwice(Agent):
    """AGT-33: a recovered call is answered at once, and stays open until the model has replied."""

    is_recovering = False

    def close_turn(self, thread: Thread) -> None:
        calls = thread["calls"]
        super().close_turn(thread)
        if self.is_recovering:
            self.file.write({**self.run, "thread": {**thread, "calls": calls}})
            self.open_turn(thread)

    def recover(self, call: Call) -> str:
        self.is_recovering = True
        return super().recover(call)


@fault("message-leaves-call-open")
class MessageLeavesCallOpen(Agent):
    """Field fault 15, AGT-38: a message ends the pause, and its calls get no result."""

    def receive(self, text: str) -> None:
        if self.batch():
            self.run["thread"]["calls"] = []
        super().receive(text)


@fault("pause-swallows-message")
class PauseSwallowsMessage(Agent):
    """AGT-34: a message over a pause is answered with the pause, and dropped."""

    def receive(self, text: str) -> None:
        if not self.batch():
            super().receive(text)


@fault("spent-answer")
class SpentAnswer(Agent):
    """Field fault 13, AGT-9: the last answer stays stored, and a bare resume uses it again."""

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        self.run = self.load()
        if decisions:
            self.run["policy"]["last answer"] = "allow" if decisions[0]["approved"] else "refuse"
            self.save()
        elif last := self.run["policy"].get("last answer"):
            decisions = [{"callId": name, "approved": last == "allow"} for name in self.batch()]
        return super().resume(token, decisions)


@fault("message-overtakes-approval")
class MessageOvertakesApproval(Agent):
    """Field fault 14, AGT-38: takes decisions one by one, and a message drops the open turn."""

    def decide(self, decisions: list[Decision]) -> None:
        batch = self.batch()
        for decision in decisions:
            batch[decision["callId"]]["decision"] = decision

    def receive(self, text: str) -> None:
        thread = self.run["thread"]
        if thread["calls"] and not any("started" in call for call in thread["calls"]):
            thread["calls"] = []
            thread["messages"].pop()
        super().receive(text)


@fault("step-limit-leaves-call-open")
class StepLimitLeavesCallOpen(Agent):
    """AGT-33: the limit falls between a reply and its calls."""

    steps = 0

    def open_turn(self, thread: Thread) -> None:
        super().open_turn(thread)
        self.steps += 1
        if self.steps == 25:
            thread["calls"] = []
            self.save()
            raise RuntimeError("the limit of 25 steps was reached")


class WritesBehind(Agent):
    """Hands some writes to a thread, which makes them later unless a newer one has come."""

    timer: ClassVar[threading.Timer | None] = None
    delay = 0.1

    def is_deferred(self) -> bool:
        raise NotImplementedError

    def save(self) -> None:
        self.flush()
        if self.is_deferred():
            WritesBehind.timer = threading.Timer(self.delay, self.file.write, [deepcopy(self.run)])
            WritesBehind.timer.start()
        else:
            super().save()

    def load(self) -> Run:
        if self.timer:
            self.timer.join()
        return super().load()

    def flush(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer.join()


@fault("marks-begun-late")
class MarksBegunLate(WritesBehind):
    """AGT-41: the mark that an act has begun lands 100 ms after the act is sent."""

    def is_deferred(self) -> bool:
        return any("started" in it and "result" not in it for it in self.run["thread"]["calls"])


@fault("stores-result-late")
class StoresResultLate(WritesBehind):
    """AGT-41: a result lands 100 ms after the model is sent it."""

    def is_deferred(self) -> bool:
        thread = self.run["thread"]
        is_last = bool(thread["messages"]) and thread["messages"][-1]["role"] == "tool"
        return is_last or any("result" in call for call in thread["calls"])


@fault("stores-rejection-late")
class StoresRejectionLate(WritesBehind):
    """AGT-41: so does a rejection."""

    is_rejecting = False

    def decide(self, decisions: list[Decision]) -> None:
        super().decide(decisions)
        self.is_rejecting = not any(decision["approved"] for decision in decisions)

    def is_deferred(self) -> bool:
        return self.is_rejecting and "answer" not in self.run["thread"]


@fault("stores-turn-after-reply")
class StoresTurnAfterReply(WritesBehind):
    """AGT-41: what follows a decision is stored a second after its last step."""

    delay = 1
    has_decided = False

    def decide(self, decisions: list[Decision]) -> None:
        super().decide(decisions)
        self.has_decided = True

    def is_deferred(self) -> bool:
        return self.has_decided
