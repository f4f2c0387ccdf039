"""Faults of agents that retry a request, or that meet a provider's own way with a stream."""

import json
from typing import Any

from agent import Agent
from faults.registry import fault
from faults.streams import reading
from records import Call, Message
from stage import Json, Stream


@fault("retries-into-the-same-buffer")
class RetriesIntoTheSameBuffer(Agent):
    """AGT-36: the second attempt adds to what the first had gathered."""

    def complete(self, request: dict[str, Any]) -> Message:
        stream = IndexAlone()
        try:
            return stream.complete(self.setup["modelUrl"], request)
        except Exception:
            return stream.complete(self.setup["modelUrl"], request)


@fault("retries-for-ever")
class RetriesForEver(Agent):
    """AGT-35: status 500 is always worth another try."""

    def complete(self, request: dict[str, Any]) -> Message:
        while True:
            try:
                return super().complete(request)
            except ConnectionError as error:
                if "gave 500" not in str(error):
                    raise


@fault("empty-arguments-raise")
class EmptyArgumentsRaise(Agent):
    """AGT-35: an empty text is parsed as JSON when its call is about to run, each time."""

    def admit(self, tool_call: dict[str, Any]) -> Call:
        return {**super().admit(tool_call), "arguments": tool_call["function"]["arguments"]}

    def settle(self, call: Call) -> None:
        json.loads(call["arguments"])
        super().settle(call)


@fault("sends-back-bad-arguments")
class SendsBackBadArguments(Agent):
    """AGT-47: the history has each call as it came."""

    def with_json_arguments(self, reply: Message) -> Message:
        return reply


class WaitsForTheId(Stream):
    """AGT-36: a piece is dropped if its call has not been opened."""

    def add_piece(self, piece: Json) -> None:
        if piece.get("id") or self.calls:
            super().add_piece(piece)


class LastNameStands(Stream):
    """AGT-36: any name in a piece replaces the one before."""

    def add_piece(self, piece: Json) -> None:
        super().add_piece(piece)
        if "name" in piece["function"]:
            self.calls[piece["index"]]["function"]["name"] = piece["function"]["name"]


class IndexAlone(Stream):
    """AGT-36: pieces with one index are one call, whatever their ids."""

    def place_of(self, piece: Json) -> int:
        return int(piece["index"])


reading("waits-for-the-id", WaitsForTheId)
reading("last-name-stands", LastNameStands)
reading("index-alone", IndexAlone)
