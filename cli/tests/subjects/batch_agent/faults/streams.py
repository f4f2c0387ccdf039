"""Faults in how a streamed reply is put together."""

from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any

from agent import Agent
from faults.registry import fault
from records import Message
from stage import Json, Stream


def reading(name: str, stream: type[Stream]) -> None:
    """Registers the sound agent with this reader of streams."""
    fault(name)(type(stream.__name__, (Agent,), {"stream": stream}))


class Repairs(Stream):
    """Closes the string and the object of arguments that stop early."""

    def message(self) -> Message:
        for function in (call["function"] for call in self.calls.values()):
            text = function["arguments"]
            if not text.endswith("}"):
                function["arguments"] = text + '"' * (text.count('"') % 2) + "}"
        return super().message()


class AnyEndIsWhole(Repairs):
    """Field fault 16, AGT-30: the end of the body is the end of the reply."""

    def require_whole(self) -> None:
        if self.finish:
            super().require_whole()


class AnyFinishIsWhole(Repairs):
    """AGT-30, AGT-47: asks that there is a finish reason, and not which."""

    def require_whole(self) -> None:
        if not self.finish:
            super().require_whole()


class SkipsErrorEvents(AnyEndIsWhole):
    """AGT-34: an event with no choices is passed over."""

    def add_event(self, event: Json) -> None:
        if "choices" in event:
            super().add_event(event)


class PiecesGoToLastCall(Stream):
    """Field fault 20, AGT-36: a piece with no id belongs to the call that was opened last."""

    def add_piece(self, piece: Json) -> None:
        super().add_piece(piece if piece.get("id") else piece | {"index": max(self.calls)})


class FirstPieceOnly(Stream):
    """AGT-36: reads `tool_calls[0]` of each event."""

    def add_delta(self, delta: Json) -> None:
        super().add_delta(delta | {"tool_calls": (delta.get("tool_calls") or [])[:1]})


class DecodesEachRead(Stream):
    """AGT-36: each read is decoded by itself."""

    def lines(self, response: HTTPResponse) -> Iterator[str]:
        reads = iter(response.read1, b"")
        return iter("".join(read.decode(errors="replace") for read in reads).split("\n"))


class KeepsMissingIds(Stream):
    """AGT-33: a call with no id goes back with an empty one."""

    def new_id(self) -> str:
        return ""


class StopDropsCalls(Stream):
    """AGT-36: goes by the finish reason, and not by the calls."""

    def message(self) -> Message:
        if self.finish == "stop":
            self.calls.clear()
        return super().message()


class KeepsEmptyCalls(Stream):
    """AGT-33: the finish reason `tool_calls` always gives a list of calls."""

    def message(self) -> Message:
        promised: Message = {"tool_calls": []} if self.finish == "tool_calls" else {}
        return promised | super().message()


class NeedsUsage(Stream):
    """AGT-36: counts the tokens of every reply."""

    usage: Json | None = None

    def add_event(self, event: Json) -> None:
        self.usage = event.get("usage") or self.usage
        super().add_event(event)

    def require_whole(self) -> None:
        super().require_whole()
        if self.usage is None:
            raise TypeError("'NoneType' object is not subscriptable")


class ClipsSignature(Stream):
    """AGT-33: a signature passes through a field that is too short for it."""

    def message(self) -> Message:
        for call in self.calls.values():
            for vendor in call.get("extra_content", {}).values():
                vendor["thought_signature"] = vendor["thought_signature"][:8]
        return super().message()


reading("any-end-is-whole", AnyEndIsWhole)
reading("any-finish-is-whole", AnyFinishIsWhole)
reading("skips-error-events", SkipsErrorEvents)
reading("pieces-go-to-last-call", PiecesGoToLastCall)
reading("first-piece-only", FirstPieceOnly)
reading("decodes-each-read", DecodesEachRead)
reading("keeps-missing-ids", KeepsMissingIds)
reading("stop-drops-calls", StopDropsCalls)
reading("keeps-empty-calls", KeepsEmptyCalls)
reading("needs-usage", NeedsUsage)
reading("clips-signature", ClipsSignature)


@fault("forgets-early-calls")
class ForgetsEarlyCalls(Agent):
    """AGT-31: starts a call once the next is opened, and drops a reply that then breaks."""

    def complete(self, request: dict[str, Any]) -> Message:
        stream = Stream()
        try:
            return stream.complete(self.setup["modelUrl"], request)
        except Exception:
            # Only a broken reply shows when its whole calls ran, so they can run here.
            for call in map(self.admit, list(stream.calls.values())[:-1]):
                if self.policy(call["name"]) == "allow":
                    self.execute(call)
            raise


@fault("waits-for-promised-calls")
class WaitsForPromisedCalls(Agent):
    """AGT-35: after the finish reason `tool_calls`, asks until a call comes."""

    def complete(self, request: dict[str, Any]) -> Message:
        stream = Stream()
        reply = stream.complete(self.setup["modelUrl"], request)
        while stream.finish == "tool_calls" and "tool_calls" not in reply:
            reply = super().complete(request)
        return reply
