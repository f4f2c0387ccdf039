"""Faults in what follows a tool's failure, or its odd result."""

import threading
from typing import Any, ClassVar

from agent import Agent
from faults.registry import fault
from records import Call, Decision, Message, Outcome, Policy, Thread


def has_failed(result: str) -> bool:
    return not result.startswith("Done")


@fault("retries-dropped")
class RetriesDropped(Agent):
    """Field fault 18, AGT-37: the HTTP client sends a request again if no reply came."""

    def lose(self, call: Call) -> str:
        return self.execute(call)


@fault("dropped-is-success")
class DroppedIsSuccess(Agent):
    """Field fault 18, AGT-32: no error came back, so the call worked."""

    def lose(self, call: Call) -> str:
        return "Tool executed successfully."


@fault("failure-is-empty")
class FailureIsEmpty(Agent):
    """AGT-32: the exception is logged, and the tool's value is nothing."""

    def execute(self, call: Call) -> str:
        result = super().execute(call)
        return "" if has_failed(result) else result


@fault("failure-is-not-run")
class FailureIsNotRun(Agent):
    """AGT-32: a tool that fails is said not to have run."""

    def execute(self, call: Call) -> str:
        result = super().execute(call)
        return "The tool was not executed." if has_failed(result) else result


@fault("failure-ends-the-turn")
class FailureEndsTheTurn(Agent):
    """AGT-33: a tool's exception ends the turn, and no call of it gets a result."""

    def settle(self, call: Call) -> None:
        super().settle(call)
        if "started" in call and has_failed(call["result"]):
            self.run["thread"]["calls"] = []
            self.save()
            raise RuntimeError(call["result"])


@fault("failure-fails-siblings")
class FailureFailsSiblings(Agent):
    """AGT-31: the calls are gathered, and the first exception becomes the result of each."""

    def close_turn(self, thread: Thread) -> None:
        ran = [call for call in thread["calls"] if "started" in call]
        if failures := [call["result"] for call in ran if has_failed(call["result"])]:
            for call in ran:
                call["result"] = failures[0]
        super().close_turn(thread)


@fault("skips-empty-result")
class SkipsEmptyResult(Agent):
    """AGT-33: `if result:` takes an empty result for none."""

    def result_messages(self, call: Call) -> list[Message]:
        return super().result_messages(call) if call["result"] else []


@fault("empty-result-is-null")
class EmptyResultIsNull(Agent):
    """AGT-33: an empty result is sent as `null`."""

    def result_messages(self, call: Call) -> list[Message]:
        return [it | {"content": it["content"] or None} for it in super().result_messages(call)]


@fault("history-is-a-template")
class HistoryIsATemplate(Agent):
    """AGT-37: the stored messages go through the prompt's template."""

    def request(self, thread: Thread) -> dict[str, Any]:
        for message in thread["messages"]:
            if message["role"] == "tool":
                message["content"] = message["content"].format()
        return super().request(thread)


class ActsAgainLate(Agent):
    """AGT-29: an approved act is on a queue, and only the next request acknowledges it."""

    delay: float
    timers: ClassVar[list[threading.Timer]] = []

    def acknowledge(self) -> None:
        while self.timers:
            self.timers.pop().cancel()

    def send(self, text: str, policy: dict[str, Policy]) -> Outcome:
        self.acknowledge()
        return super().send(text, policy)

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        self.acknowledge()
        self.approved: list[Call] = []
        outcome = super().resume(token, decisions)
        for call in self.approved:
            self.timers.append(threading.Timer(self.delay, self.execute, [call]))
            self.timers[-1].start()
        return outcome

    def mark_started(self, call: Call) -> None:
        super().mark_started(call)
        if "decision" in call:
            self.approved.append(call)


@fault("acts-again-after-half-a-second")
class ActsAgainAfterHalfASecond(ActsAgainLate):
    delay = 0.5


@fault("acts-again-after-two-seconds")
class ActsAgainAfterTwoSeconds(ActsAgainLate):
    delay = 2
