"""ASGI middleware that puts an AG-UI endpoint behind the gate, on any framework."""

import asyncio

from proofrail_port.gate.integrations import ag_ui_messages, history
from proofrail_port.gate.integrations.ag_ui_messages import Request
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


class AGUIGate(Endpoint):
    """Serves each AG-UI request as one `Turn`, which lasts as long as the response.

    It takes the decisions out of the request, and ends the response with the gate's asks as
    interrupts. Other requests pass. `run` names the run from the ASGI scope and the thread's id,
    and `by` names the person who decides.
    """

    _ID = "threadId"

    def _take(self, body: Json, run: str, by: str | None) -> tuple[Json, Events]:
        request = ag_ui_messages.read_request(body, by)
        turn = Turn(
            self._gate,
            run,
            request.answers,
            has_message=request.has_message,
            withdrawn=request.withdrawn,
            shown=request.calls,
            foreign=request.client_tools,
            reasoning=request.reasoning,
        )
        return request.body, _Events(turn, request)


class _Events:
    def __init__(self, turn: Turn, request: Request) -> None:
        self.turn, self._request = turn, request
        self._unanswered = list(request.unanswered)
        self._revision = 0
        self._has_started = False
        self._last: Json | None = None

    async def rewrite(self, event: Json) -> list[Json]:
        if event["type"] in ("RUN_FINISHED", "RUN_ERROR"):
            if self._last is None or self._last["type"] == "RUN_FINISHED":
                self._last = event
            return []
        news = await self._news() if self._has_started else []
        self._has_started = True
        if event["type"] == "MESSAGES_SNAPSHOT":
            if not self.turn.has_begun:
                return []
            tidy = await asyncio.to_thread(self.turn.tidy, ag_ui_messages.split(event["messages"]))
            event["messages"] = ag_ui_messages.join(tidy or [])
        return news if self._is_the_gates(event) else [*news, event]

    async def end(self, *, has_failed: bool) -> Ending:
        news, last = await self._news(), self._ending(None if has_failed else self._last)
        return Ending([*news, last], is_whole=last["type"] == "RUN_FINISHED")

    def _is_the_gates(self, event: Json) -> bool:
        call_id = event.get("toolCallId") or event.get("entityId")
        if event["type"] == "TOOL_CALL_RESULT" and history.WAITING in str(event.get("content")):
            return history.is_replay(call_id) or any(
                call.id == call_id for call in list(self.turn.asks.values())
            )
        return history.is_replay(call_id)

    async def _news(self) -> list[Json]:
        if not self._unanswered or self._revision == self.turn.revision:
            return []
        self._revision, calls = self.turn.revision, self._request.calls
        replies = await asyncio.to_thread(self.turn.outcomes, calls)
        news = [(calls[at], reply) for at in self._unanswered if (reply := replies[at])]
        self._unanswered = [at for at in self._unanswered if replies[at] is None]
        return [ag_ui_messages.result_event(call, reply) for call, reply in news]

    def _ending(self, last: Json | None) -> Json:
        turn = self.turn
        if refusal := refusal_of(turn):
            return {"type": "RUN_ERROR", "message": refusal[0], "code": refusal[1]}
        if last is None:
            return {"type": "RUN_ERROR", "message": FAILED}
        if last["type"] == "RUN_ERROR":
            return last
        if self._request.answers and not turn.has_begun:
            return {"type": "RUN_ERROR", "message": NO_HOOKS}
        if turn.asks:
            interrupts = ag_ui_messages.interrupts(turn.asks)
            return {**last, "outcome": {"type": "interrupt", "interrupts": interrupts}}
        return last
