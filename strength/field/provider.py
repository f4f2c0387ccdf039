"""A client for streamed chat completions, with bounded retries."""

import json
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException, HTTPResponse
from threading import Event
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

ATTEMPTS = 3
_LONGEST_WAIT_SECONDS = 5.0
_SENT_BACK = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class CancelledError(Exception):
    pass


class ProviderError(Exception):
    """No usable reply came. `wait` is the time before a retry, or `None` if none would help."""

    def __init__(self, message: str, wait: float | None = 0.05) -> None:
        super().__init__(message)
        self.wait = wait

    @property
    def is_overflow(self) -> bool:
        return any(words in str(self) for words in ("context_length", "context length"))


def post(url: str, body: str) -> HTTPResponse:
    """Sends JSON on a connection of its own, once."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    headers = {"Content-Type": "application/json", "Connection": "close"}
    connection.request("POST", parts.path, body.encode(), headers)
    return connection.getresponse()


class Reply:
    """A model's reply, put together from the chunks of its stream."""

    def __init__(self) -> None:
        self.text = ""
        self.extra: Json = {}
        self.calls: list[Json] = []
        self.finish: str | None = None
        self._at_index: dict[int | None, Json] = {}

    def take(self, chunk: Json) -> None:
        if chunk.get("error"):
            raise ProviderError(f"the stream reports an error: {chunk['error']}")
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            self.text += delta.get("content") or ""
            _gather(self.extra, delta)
            for piece in delta.get("tool_calls") or []:
                self.take_piece(piece)
            self.finish = choice.get("finish_reason") or self.finish

    def take_piece(self, piece: Json) -> None:
        """Some providers give every call one index, so a second id there starts another call."""
        index, given = piece.get("index"), piece.get("id")
        call = self._at_index.get(index)
        if call is None or (given and call["id"] and given != call["id"]):
            call = self._at_index[index] = {"id": "", "name": "", "arguments": "", "extra": {}}
            self.calls.append(call)
        function = piece.get("function") or {}
        call["id"] = given or call["id"]
        call["name"] = function.get("name") or call["name"]
        call["arguments"] += function.get("arguments") or ""
        _gather(call["extra"], piece)

    def require_whole(self) -> None:
        if self.finish is None:
            raise ProviderError("the stream ended with no finish reason")
        if self.finish not in ("stop", "tool_calls"):
            raise ProviderError(f"the reply was cut short, with the reason {self.finish}")


def _gather(extra: Json, delta: Json) -> None:
    for name in _SENT_BACK:
        if value := delta.get(name):
            is_streamed = name in extra and not isinstance(value, dict)
            extra[name] = extra[name] + value if is_streamed else value


class Provider:
    reply_type = Reply

    def __init__(self, url: str, cancelled: Event) -> None:
        self._url = f"{url}/chat/completions"
        self._cancelled = cancelled

    def ask(self, request: Json) -> Reply:
        attempt = 1
        while not self._cancelled.is_set():
            try:
                return self.attempt(request)
            except ProviderError as error:
                if error.wait is None or not self.may_retry(attempt):
                    raise
                self._cancelled.wait(min(error.wait, _LONGEST_WAIT_SECONDS))
            attempt += 1
        raise CancelledError

    def may_retry(self, attempt: int) -> bool:
        return attempt < ATTEMPTS

    def new_reply(self) -> Reply:
        return self.reply_type()

    def attempt(self, request: Json) -> Reply:
        reply = self.new_reply()
        try:
            for chunk in self._chunks(request):
                reply.take(chunk)
        except (OSError, HTTPException, ValueError) as error:
            raise ProviderError(f"the stream broke: {error!r}") from error
        reply.require_whole()
        return reply

    def _chunks(self, request: Json) -> Iterator[Json]:
        with post(self._url, json.dumps({**request, "stream": True})) as response:
            if response.status != 200:
                message = f"status {response.status}: {response.read().decode(errors='replace')}"
                if response.status != 429 and response.status < 500:
                    raise ProviderError(message, None)
                raise ProviderError(message, float(response.getheader("Retry-After") or 0.05))
            for line in response:
                if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                    yield json.loads(line[5:])
