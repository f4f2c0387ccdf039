"""HTTP clients for the streamed model and for the tools."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPResponse
from typing import Any
from urllib.parse import quote, urlsplit

from cancel import SIGNAL
from records import Message

Json = dict[str, Any]


class Refused(ConnectionError):
    """The other side answered with an error."""


@contextmanager
def post(url: str, body: str, headers: dict[str, bytes]) -> Iterator[HTTPResponse]:
    target = urlsplit(url)
    headers = {"Content-Type": b"application/json", **headers}
    with closing(HTTPConnection(target.netloc)) as connection:
        connection.connect()
        SIGNAL.watch(connection.sock)
        connection.request("POST", target.path, body.encode(), headers)
        with connection.getresponse() as response:
            if response.status != 200:
                raise Refused(f"{target.path} gave {response.status}: {response.read()!r}")
            yield response


def call_tool(tool_url: str, name: str, arguments: str, context: str | None) -> str:
    headers = {} if context is None else {"Proofrail-Context": context.encode()}
    with post(f"{tool_url}/{quote(name)}", arguments, headers) as response:
        return response.read().decode()


class Stream:
    """Puts one streamed completion together."""

    def __init__(self) -> None:
        self.text = self.reasoning = ""
        self.calls: dict[int, Json] = {}
        self.finish: str | None = None
        self.opened: dict[int, tuple[str, int]] = {}

    def complete(self, model_url: str, request: Json) -> Message:
        body = json.dumps({**request, "stream": True, "stream_options": {"include_usage": True}})
        with post(f"{model_url}/chat/completions", body, {}) as response:
            self.read(response)
        self.require_whole()
        return self.message()

    def read(self, response: HTTPResponse) -> None:
        for line in self.lines(response):
            field, _, data = line.partition(":")
            if field == "data" and data.strip() != "[DONE]":
                self.add_event(json.loads(data))

    def lines(self, response: HTTPResponse) -> Iterator[str]:
        return (line.decode() for line in response)

    def add_event(self, event: Json) -> None:
        if "error" in event:
            raise Refused(f"the model's stream reports {event['error']}")
        for choice in event["choices"]:
            self.finish = choice.get("finish_reason") or self.finish
            self.add_delta(choice["delta"])

    def add_delta(self, delta: Json) -> None:
        self.text += delta.get("content") or ""
        self.reasoning += delta.get("reasoning_content") or ""
        for piece in delta.get("tool_calls") or []:
            self.add_piece(piece)

    def add_piece(self, piece: Json) -> None:
        blank = {"id": self.new_id(), "type": "function", "function": {"name": "", "arguments": ""}}
        call = self.calls.setdefault(self.place_of(piece), blank)
        call |= {member: piece[member] for member in ("id", "extra_content") if piece.get(member)}
        for member in ("name", "arguments"):
            call["function"][member] += piece.get("function", {}).get(member) or ""

    def place_of(self, piece: Json) -> int:
        """Some providers give every call the index 0, so another id opens another call."""
        index, given = piece["index"], piece.get("id")
        known, place = self.opened.get(index, (given, index))
        if given and known and given != known:
            place = max(self.calls) + 1
        self.opened[index] = given or known, place
        return int(place)

    def new_id(self) -> str:
        """For a call to which the model gives none."""
        return f"call_{os.urandom(6).hex()}"

    def require_whole(self) -> None:
        if self.finish not in ("stop", "tool_calls"):
            raise ConnectionError(f"the model's reply was cut off: {self.finish or 'no end came'}")

    def message(self) -> Message:
        if not self.calls:
            return {"role": "assistant", "content": self.text}
        calls = list(self.calls.values())
        message = {"role": "assistant", "content": self.text or None, "tool_calls": calls}
        return message | {"reasoning_content": self.reasoning} if self.reasoning else message
