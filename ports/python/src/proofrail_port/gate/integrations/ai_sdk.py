"""ASGI middleware that puts an endpoint of the AI SDK's UI message stream behind the gate."""

import asyncio
from collections.abc import Iterator

from proofrail_port.gate import values
from proofrail_port.gate.integrations import history
from proofrail_port.gate.integrations.ai_sdk_messages import Request, read_request
from proofrail_port.gate.integrations.endpoint import (
    FAILED,
    NO_HOOKS,
    Ending,
    Endpoint,
    Events,
    refusal_of,
)
from proofrail_port.gate.integrations.history import Json
from proofrail_port.gate.integrations.turn import Turn
from proofrail_port.gate.model import Reply


class ChatGate(Endpoint):
    """Serves each request of the AI SDK's `useChat` as one `Turn`, as `AGUIGate` does for AG-UI."""

    _ID = "id"
    _CLOSING = b"data: [DONE]\n\n"

    def _take(self, body: Json, run: str, by: str | None) -> tuple[Json, Events]:
        request = read_request(body, by)
        turn = Turn(
            self._gate, run, request.answers, has_message=request.has_message, shown=request.calls
        )
        return {**body, "messages": request.messages}, _Events(turn, request)


class _Events:
    def __init__(self, turn: Turn, request: Request) -> None:
        self.turn, self._request = turn, request
        self._unanswered = list(request.unanswered)
        self._shown = {request.calls[at].id for at in request.unanswered}
        """The ids of the calls in the client's message."""
        self._revision = 0
        self._has_started = False
        self._step_start: Json | None = None
        self._last: Json | None = None

    async def rewrite(self, event: Json) -> list[Json]:
        if self._last and self._last["type"] != "finish":
            return []
        if event["type"] in ("finish", "error", "abort"):
            self._last = event
            return []
        news = await self._news() if self._has_started else []
        self._has_started = True
        return news + self._own(event)

    async def end(self, *, has_failed: bool) -> Ending:
        news, turn, last = await self._news(), self.turn, self._last
        if refusal := refusal_of(turn):
            last = {"type": "error", "errorText": refusal[0]}
        elif last is None or (has_failed and last["type"] == "finish"):
            last = {"type": "error", "errorText": FAILED}
        elif last["type"] == "finish" and self._request.answers and not turn.has_begun:
            last = {"type": "error", "errorText": NO_HOOKS}
        if last["type"] != "finish":
            return Ending([*news, last], is_whole=False)
        paused = {"finishReason": "tool-calls"} if turn.asks else {}
        return Ending([*news, *self._questions(), last | paused], is_whole=True)

    def _own(self, event: Json) -> list[Json]:
        kind, held = event["type"], self._step_start
        if kind in ("start-step", "finish-step"):
            # An empty step is left out, since `useChat` looks for decisions in the last one.
            self._step_start = event if kind == "start-step" else None
            return [] if held or self._step_start else [event]
        if kind == "tool-approval-request" or history.is_replay(event.get("toolCallId")):
            return []
        if kind == "message-metadata":  # It is no part of a step.
            return [event]
        self._shown.add(event.get("toolCallId", ""))
        self._step_start = None
        return [held, event] if held else [event]

    async def _news(self) -> list[Json]:
        if not self._unanswered or self._revision == self.turn.revision:
            return []
        self._revision, calls = self.turn.revision, self._request.calls
        replies = await asyncio.to_thread(self.turn.outcomes, calls)
        news = [_output(calls[at].id, it) for at in self._unanswered if (it := replies[at])]
        self._unanswered = [at for at in self._unanswered if replies[at] is None]
        return news

    def _questions(self) -> Iterator[Json]:
        for ask, call in self.turn.asks.items():
            named, given = {"toolCallId": call.id}, values.plain_arguments(call.arguments)
            if call.id not in self._shown:
                yield {
                    "type": "tool-input-available",
                    **named,
                    "toolName": call.name,
                    "input": given,
                }
            yield {
                "type": "tool-approval-request",
                "approvalId": ask,
                **named,
                "inputSchemaInput": given,
            }


def _output(call_id: str, reply: Reply) -> Json:
    named = {"toolCallId": call_id}
    if reply.state == "ok":
        return {"type": "tool-output-available", **named, "output": reply.value}
    if reply.state == "rejected":
        return {"type": "tool-output-denied", **named}
    return {"type": "tool-output-error", **named, "errorText": reply.text}
