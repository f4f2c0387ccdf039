"""Messages, pauses and decisions: a pause shows a batch of calls, and one resume decides it."""

import os
from contextlib import AbstractContextManager

from cancel import SIGNAL
from loop import Loop
from records import Call, Decision, Outcome, Policy, Run, new_thread, open_calls

Batch = dict[str, Call]


class Agent(Loop):
    """Serves one request on one run: take `lock`, then call `send`, `resume` or `cancel`."""

    # The `id` that comes with a send, and the `text` that comes with a resume.
    message_id: str | None = None
    text: str | None = None

    def lock(self) -> AbstractContextManager[None]:
        return self.file.lock()

    def load(self) -> Run:
        return self.file.read()

    def send(self, text: str, policy: dict[str, Policy]) -> Outcome:
        if self.file.exists():
            self.run = self.load()
        else:
            self.run = {"thread": new_thread("agent", []), "policy": {}, "outcomes": {}}
        if self.message_id in self.run["outcomes"]:
            return self.repeat(self.run["outcomes"][self.message_id])
        if self.message_id is not None:
            self.run["outcomes"][self.message_id] = None
        self.run["policy"].update(policy)
        self.receive(text)
        self.save()
        return self.proceed()

    def receive(self, text: str) -> None:
        """A message that comes over a pause waits for the decisions."""
        self.run["thread"]["inbox"].append(text)

    def repeat(self, outcome: Outcome | None) -> Outcome:
        """Answers a message that has come before."""
        return outcome or self.proceed()

    @staticmethod
    def interrupt() -> None:
        """Runs on another thread, while a request is in flight."""
        SIGNAL.set()

    def cancel(self) -> Outcome:
        self.run = self.load()
        return self.stop()

    def stop(self) -> Outcome:
        thread = self.run["thread"]
        self.abandon_turn(thread)
        self.take_inbox(thread)
        thread["answer"] = None
        self.run.pop("token", None)
        return self.finish()

    def resume(self, token: str | None, decisions: list[Decision]) -> Outcome:
        """Ignores stale decisions, so the run pauses again or repeats its answer."""
        self.run = self.load()
        if decisions and self.is_current(token) and self.name_pending_calls(decisions):
            self.decide(decisions)
            self.save()
        if self.text is not None:
            self.receive(self.text)
            self.save()
        return self.proceed()

    def is_current(self, token: str | None) -> bool:
        return token is not None and token == self.run.get("token")

    def name_pending_calls(self, decisions: list[Decision]) -> bool:
        named = {decision["callId"] for decision in decisions}
        return len(named) == len(decisions) and named <= self.batch().keys()

    def decide(self, decisions: list[Decision]) -> None:
        batch = self.batch()
        if len(decisions) < len(batch):
            raise ValueError(f"decide all {len(batch)} shown calls in one resume")
        for decision in decisions:
            call = batch[decision["callId"]]
            call["decision"] = decision
            if "arguments" in decision:
                self.edit(call, decision["arguments"])
            if decision["approved"] and decision.get("always"):
                self.allow(call)
        del self.run["token"]

    def edit(self, call: Call, arguments: str) -> None:
        call["arguments"] = arguments

    def allow(self, call: Call) -> None:
        self.run["policy"][call["name"]] = "allow"

    def batch(self) -> Batch:
        """The pending calls by shown id: the model's own, lengthened where two are alike."""
        batch: Batch = {}
        for call in filter(self.needs_decision, open_calls(self.run["thread"])):
            shown_id = call["id"]
            while shown_id in batch:
                shown_id += "+"
            batch[shown_id] = call
        return batch

    def proceed(self) -> Outcome:
        thread = self.run["thread"]
        try:
            self.advance(thread)
        except Exception:
            # A cancel breaks the open connection, which can raise anything.
            if not SIGNAL.is_set:
                raise
            return self.stop()
        return self.finish() if "answer" in thread else self.pause()

    def finish(self) -> Outcome:
        text, outcomes = self.run["thread"]["answer"], self.run["outcomes"]
        outcome = {"status": "cancelled"} if text is None else {"status": "done", "text": text}
        outcomes |= {name: outcome for name in outcomes if outcomes[name] is None}
        self.save()
        return outcome

    def pause(self) -> Outcome:
        """Each showing has a new token, and only the latest one can carry decisions."""
        self.run["token"] = os.urandom(12).hex()
        self.save()
        # Last call first: the protocol promises no order.
        pending = [self.show(*entry) for entry in reversed(self.batch().items())]
        return {"status": "paused", "token": self.run["token"], "pending": pending}

    def show(self, shown_id: str, call: Call) -> dict[str, str]:
        return {"callId": shown_id, "name": call["name"], "arguments": call["arguments"]}
