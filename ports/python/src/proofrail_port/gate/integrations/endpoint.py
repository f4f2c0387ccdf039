"""ASGI middleware that serves each request of a chat protocol as one `Turn`."""

import asyncio
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any, ClassVar, NamedTuple, Protocol

from proofrail_port.errors import BadParamsError, RefusedError
from proofrail_port.gate.api import Gate
from proofrail_port.gate.integrations.history import Json
from proofrail_port.gate.integrations.turn import Turn
from proofrail_port.gate.model import RunBusyError

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_MAX_BODY_BYTES = 64 * 2**20
_POLL_SECONDS = 0.05
_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")
NO_HOOKS = "the agent never came to the gate; give it its framework's integration"
FAILED = "The agent failed."


class Events(Protocol):
    """Rewrites the events of one of the framework's responses for the client."""

    turn: Turn

    async def rewrite(self, event: Json) -> list[Json]:
        """What to send in the event's place."""

    async def end(self, *, has_failed: bool) -> "Ending":
        """Called once, when the framework has sent all or has raised."""


class Ending(NamedTuple):
    """A response's last events, and whether the framework ended its turn well."""

    events: list[Json]
    is_whole: bool


class Endpoint(ABC):
    """What the protocols share. Requests that are not of the protocol pass."""

    _ID: ClassVar[str]
    """The member of a request that names its conversation."""
    _CLOSING: ClassVar[bytes] = b""

    def __init__(
        self,
        app: App,
        gate: Gate,
        *,
        run: Callable[[Mapping[str, Any], str], str] = lambda scope, thread: thread,
        by: Callable[[Mapping[str, Any]], str | None] = lambda scope: None,
    ) -> None:
        self._app, self._gate, self._run, self._by = app, gate, run, by

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        kind = dict(scope.get("headers", ())).get(b"content-type", b"json")
        if scope["type"] != "http" or scope["method"] != "POST" or b"json" not in kind.lower():
            return await self._app(scope, receive, send)
        content, is_whole = await _read(receive)
        body = _parse(content, self._ID) if is_whole else None
        if body is None:  # The agent's hooks find no turn in such a request, and so run nothing.
            return await self._app(scope, _again(content, receive, has_more=not is_whole), send)
        try:
            run, by = self._run(scope, body[self._ID]), self._by(scope)
            body, events = await asyncio.to_thread(self._take, body, run, by)
        except RunBusyError:
            return await _refuse(send, 409, "This conversation is busy. Try again in a moment.")
        except (BadParamsError, RefusedError) as error:
            return await _refuse(send, 422, f"The request is not valid: {error}.")

        content = json.dumps(body).encode()
        own = {b"content-length": b"%d" % len(content), b"accept": b"text/event-stream"}
        dropped = (*own, b"accept-encoding", b"transfer-encoding")
        scope["headers"] = [*(it for it in scope["headers"] if it[0] not in dropped), *own.items()]
        turn, response = events.turn, _Response(events, self._CLOSING, receive, send)
        try:
            with turn.current():
                await self._app(scope, _again(content, response.receive), response.send)
        except Exception:
            if not await response.fail() or turn.refusal is None:
                raise
        finally:
            turn.end(is_whole=False)

    @abstractmethod
    def _take(self, body: Json, run: str, by: str | None) -> tuple[Json, Events]:
        """Holds the run, and gives the body for the framework."""


def refusal_of(turn: Turn) -> tuple[str, str] | None:
    """The message and the code of the error with which the turn could not begin."""
    if turn.refusal is None:
        return None
    code = getattr(turn.refusal, "reason", "bad-params")
    # A store's error names its place, which is no business of the client's.
    return "The gate's store failed." if code.startswith("store") else str(turn.refusal), code


class _Response:
    """Passes the framework's stream through `Events`."""

    def __init__(self, events: Events, closing: bytes, receive: Receive, send: Send) -> None:
        self._events, self._closing, self._receive, self._send = events, closing, receive, send
        self._turn = events.turn
        self._is_streaming = False
        self._rest = bytearray()

    async def receive(self) -> Message:
        """A client that leaves does not cut a tool short, which would leave its act unknown."""
        message = await self._receive()
        while self._turn.is_acting:
            await asyncio.sleep(_POLL_SECONDS)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            kind = dict(message.get("headers", ())).get(b"content-type", b"")
            self._is_streaming = kind.startswith(b"text/event-stream")
            if self._is_streaming:
                headers = [it for it in message["headers"] if it[0] != b"content-length"]
                message = {**message, "headers": headers}
        if not (self._is_streaming and message["type"] == "http.response.body"):
            return await self._send(message)
        searched = max(0, len(self._rest) - 3)
        self._rest += message.get("body", b"")
        if _END_OF_EVENT.search(self._rest, searched):
            *blocks, rest = _END_OF_EVENT.split(bytes(self._rest))
            self._rest = bytearray(rest)
            await self._write(b"".join([await self._rewrite(block) for block in blocks]))
        if not message.get("more_body"):
            await self._finish(has_failed=False)

    async def fail(self) -> bool:
        """Ends a stream whose application has raised, and says whether there was one."""
        if not self._is_streaming:
            return False
        await self._finish(has_failed=True)
        return True

    async def _rewrite(self, block: bytes) -> bytes:
        lines = [line[5:] for line in block.splitlines() if line.startswith(b"data:")]
        if not lines:
            return block + b"\n\n"
        data = b"\n".join(lines).strip()
        return b"" if data == b"[DONE]" else _encode(await self._events.rewrite(json.loads(data)))

    async def _finish(self, *, has_failed: bool) -> None:
        """The run is released first, since a client may answer the last event at once."""
        self._is_streaming = False
        events, is_whole = await self._events.end(has_failed=has_failed)
        await asyncio.to_thread(self._turn.end, is_whole=is_whole)
        await self._send({"type": "http.response.body", "body": _encode(events) + self._closing})

    async def _write(self, content: bytes) -> None:
        try:
            if content:
                await self._send({"type": "http.response.body", "body": content, "more_body": True})
        except OSError:
            if not self._turn.is_acting:
                raise


async def _read(receive: Receive) -> tuple[bytes, bool]:
    content = bytearray()
    while len(content) <= _MAX_BODY_BYTES:
        message = await receive()
        content += message.get("body", b"")
        if not message.get("more_body"):
            return bytes(content), message["type"] == "http.request"
    return bytes(content), False


def _parse(content: bytes, name: str) -> Json | None:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) and {name, "messages"} <= body.keys() else None


def _again(content: bytes, receive: Receive, *, has_more: bool = False) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": content, "more_body": has_more}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _encode(events: list[Json]) -> bytes:
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


async def _refuse(send: Send, status: int, detail: str) -> None:
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps({"detail": detail}).encode()})
