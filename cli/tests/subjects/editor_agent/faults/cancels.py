"""Faults in what follows `session/cancel`."""

from concurrent.futures import Future
from contextlib import suppress

from faults.registry import fault
from rpc import Json
from session import Session
from turn import Cancelled


@fault("ignores-cancel")
class IgnoresCancel(Session):
    """ACP-1: the notification has no handler."""

    def cancel(self) -> None:
        pass


@fault("cancel-only-fails-calls")
class CancelOnlyFailsCalls(IgnoresCancel):
    """ACP-1: a cancelled question is one more failed call, and the model is told of it."""

    def settle(self, call: Json) -> bool:
        return super().settle(call) or call["id"] in self.withdrawn

    def restore(self) -> None:
        self.withdrawn: set[str] = set()
        super().restore()

    def choice(self, call: Json) -> str | None:
        choice = super().choice(call)
        if choice is None:
            self.withdrawn.add(call["id"])
        return choice


@fault("cancelled-is-consent")
class CancelledIsConsent(IgnoresCancel):
    """ACP-1: leaves cancelling to the questions, and takes any outcome but a no for a yes."""

    def choice(self, call: Json) -> str | None:
        return super().choice(call) or "yes"


@fault("cancel-is-end-turn")
class CancelIsEndTurn(Session):
    """ACP-3: every turn has the same stop reason."""

    def turn(self, text: str) -> Json:
        return super().turn(text) | {"stopReason": "end_turn"}


@fault("cancel-forgets-the-call")
class CancelForgetsTheCall(Session):
    """ACP-2: an unfinished call is left out of the prompt, although it may have acted."""

    def recover(self, call: Json) -> None:
        for message in self.history.messages:
            message["calls"] = [other for other in message["calls"] if other is not call]


@fault("message-runs-open-calls")
class MessageRunsOpenCalls(Session):
    """AGT-9: the next message runs a call whose question was cancelled."""

    def recover(self, call: Json) -> None:
        if call.get("started"):
            super().recover(call)
        else:
            self.mark_started(call)
            self.close(call, *self.execute(call))


@fault("goes-on-says-cancelled")
class GoesOnSaysCancelled(Session):
    """ACP-1: a cancel ends the running call, and the model is told of that at once."""

    def execute(self, call: Json) -> tuple[str, bool]:
        with suppress(Cancelled):
            return super().execute(call)
        self.cancelled = Future()
        return "The call was aborted.", True

    def ask_model(self, messages: list[Json]) -> Json:
        reply = super().ask_model(messages)
        if messages[-1]["calls"] and messages[-1]["calls"][-1].get("failed"):
            raise Cancelled
        return reply


@fault("late-yes-runs")
class LateYesRuns(Session):
    """ACP-1: a cancelled question is still listened for, and a yes to it runs the call."""

    def choice(self, call: Json) -> str | None:
        params = {
            "sessionId": self.history.session_id,
            "toolCall": self.show(call),
            "options": self.options(call),
        }
        question = self.editor.request("session/request_permission", params)
        request_id = next(key for key, it in self.editor.waiting.items() if it is question)
        choice: str | None = question.result()["outcome"].get("optionId")
        if choice is None:
            self.editor.waiting[request_id] = late = Future()
            late.add_done_callback(lambda _: self.tools.run(call["name"], call["input"]))
        self.stop_if_cancelled()
        return choice
