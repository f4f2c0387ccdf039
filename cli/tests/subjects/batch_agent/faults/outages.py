"""Faults in what follows a provider's error."""

from contextlib import suppress
from copy import deepcopy
from http.client import HTTPException
from typing import Any, ClassVar

import stage
from agent import Agent
from faults.registry import fault
from records import Decision, Message, Outcome, Policy, Run, Thread

ERRORS = (OSError, HTTPException)


@fault("retry-adds-message-again")
class RetryAddsMessageAgain(Agent):
    """AGT-34: the retry wraps the step that adds the user's message too."""

    def open_turn(self, thread: Thread) -> None:
        inbox = thread["inbox"]
        try:
            super().open_turn(thread)
        except ERRORS:
            thread["inbox"] = inbox
            super().open_turn(thread)


@fault("retry-loses-message")
class RetryLosesMessage(Agent):
    """AGT-34: the first attempt took the message off the queue, and the retry starts afresh."""

    def open_turn(self, thread: Thread) -> None:
        before = list(thread["messages"])
        try:
            super().open_turn(thread)
        except ERRORS:
            thread["messages"] = before
            super().open_turn(thread)


@fault("error-is-an-empty-answer")
class ErrorIsAnEmptyAnswer(Agent):
    """AGT-34: the error is logged, and the turn ends with nothing."""

    def complete(self, request: dict[str, Any]) -> Message:
        with suppress(*ERRORS):
            return super().complete(request)
        return {"role": "assistant", "content": ""}


@fault("error-gives-last-answer")
class ErrorGivesLastAnswer(Agent):
    """AGT-34: the outcome is the history's last answer, whether or not this turn wrote it."""

    def open_turn(self, thread: Thread) -> None:
        try:
            super().open_turn(thread)
        except ERRORS:
            said = [it["content"] for it in thread["messages"] if it["role"] == "assistant"]
            thread["answer"] = said[-1] if said and said[-1] else ""


@fault("stays-busy")
class StaysBusy(Agent):
    """AGT-35: the run is marked busy for a model request, and only a reply clears the mark."""

    def open_turn(self, thread: Thread) -> None:
        if self.run["policy"].get("busy"):
            raise RuntimeError("the run is busy")
        self.run["policy"]["busy"] = "refuse"
        self.save()
        super().open_turn(thread)
        del self.run["policy"]["busy"]


class RollsBack(Agent):
    """Treats a request as one transaction, although its acts cannot be undone."""

    def proceed(self) -> Outcome:
        try:
            return super().proceed()
        except ERRORS:
            return self.roll_back()

    def load(self) -> Run:
        self.before = super().load()
        return deepcopy(self.before)

    def receive(self, text: str) -> None:
        super().receive(text)
        self.before = deepcopy(self.run)

    def roll_back(self) -> Outcome:
        self.file.write(self.before)
        raise ConnectionError("the turn failed")


@fault("error-rolls-back")
class ErrorRollsBack(RollsBack):
    """AGT-31: a failed turn leaves no trace."""


@fault("retries-whole-turn")
class RetriesWholeTurn(RollsBack):
    """Field fault 17, AGT-31: the retry starts again from the user's message."""

    def roll_back(self) -> Outcome:
        self.run = deepcopy(self.before)
        return Agent.proceed(self)


@fault("rolls-back-after-retries")
class RollsBackAfterRetries(RollsBack):
    """AGT-31: the client's two retries hide the rollback, until an outage outlasts them."""

    def complete(self, request: dict[str, Any]) -> Message:
        for _ in range(2):
            with suppress(*ERRORS):
                return super().complete(request)
        return super().complete(request)


@fault("failed-turn-in-memory")
class FailedTurnInMemory(RollsBack):
    """AGT-31: what a failed turn did is known to its process, and is stored with the next turn."""

    unsaved: ClassVar[dict[str, Run]] = {}

    def load(self) -> Run:
        stored = super().load()
        return self.unsaved.pop(self.file.path, stored)

    def roll_back(self) -> Outcome:
        self.unsaved[self.file.path] = self.run
        return super().roll_back()


@fault("retry-reruns-tools")
class RetryRerunsTools(Agent):
    """AGT-29: the step that is retried is the tools and the request together."""

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        calls = self.load()["thread"]["calls"]
        try:
            return super().resume(token, decisions)
        except stage.Refused:
            for call in calls:
                self.execute(call)
            return self.proceed()


@fault("error-drops-last-message")
class ErrorDropsLastMessage(Agent):
    """AGT-33: takes back what it thinks is the user's message, and it may be a result."""

    def open_turn(self, thread: Thread) -> None:
        try:
            super().open_turn(thread)
        except ERRORS:
            thread["messages"].pop()
            self.save()
            raise


@fault("retry-stores-turn-twice")
class RetryStoresTurnTwice(Agent):
    """AGT-34: the error handler stores the turn's steps, which were stored already."""

    def send(self, text: str, policy: dict[str, Policy]) -> Outcome:
        try:
            return super().send(text, policy)
        except ERRORS:
            messages = self.run["thread"]["messages"]
            asked = max(at for at, message in enumerate(messages) if message["role"] == "user")
            messages += messages[asked + 1 :]
            self.save()
            raise
