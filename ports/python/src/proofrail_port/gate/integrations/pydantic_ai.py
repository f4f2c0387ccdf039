"""The gate as a capability of Pydantic AI."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from proofrail_port.gate.integrations import history
from proofrail_port.gate.integrations.history import Answered, Calls, Item, Mended, Result, Said
from proofrail_port.gate.integrations.turn import BrokenReplyError, Replay, Seen, Turn
from proofrail_port.gate.model import Reply, ToolCall

_MUST_ASK = "proofrail_must_ask"
_ALWAYS_SAY_HOW_THEY_END = ("openai", "anthropic", "google")


@dataclass
class GateCapability(AbstractCapability[Any]):
    """Passes each call of a function tool through the gate of the current `Turn`.

    The agent's `output_type` must include `DeferredToolRequests`, with which it ends at a pause.
    """

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        return [
            replace(it, kind="function", metadata={**(it.metadata or {}), _MUST_ASK: True})
            if it.kind == "unapproved"
            else it
            for it in tool_defs
        ]

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: Callable[[ModelRequestContext], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        step = await Turn.here().prepare_async(list(_split(request_context.messages)))
        if not isinstance(step, Replay):
            return _whole(await handler(request_context))
        return ModelResponse(_parts(step.calls) or [TextPart(history.WAITING)])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        step = await Turn.here().prepare_async(list(_split(request_context.messages)))
        if not isinstance(step, list):
            return request_context
        return replace(request_context, messages=_join(step, request_context.messages[-1]))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        def run() -> Awaitable[Any]:
            ctx.tool_call_approved = history.is_replay(call.tool_call_id)
            return handler(args)

        must_ask = _MUST_ASK in (tool_def.metadata or {})
        result = await Turn.here().act_async(_call(call), run, _read, must_ask=must_ask)
        if not isinstance(result, Reply):
            return result
        if result.state == "asked":
            raise ApprovalRequired
        if result.state != "ok":
            raise ToolFailed(result.text)
        return result.value


def _whole(response: ModelResponse) -> ModelResponse:
    reason, provider = response.finish_reason, response.provider_name or ""
    has_no_end = reason is None and provider.startswith(_ALWAYS_SAY_HOW_THEY_END)
    is_stopped = reason in ("length", "content_filter") and response.tool_calls
    if (has_no_end and response.state != "suspended") or reason == "error" or is_stopped:
        raise BrokenReplyError
    return response


def _read(result: Any) -> Seen:
    value = result.return_value if isinstance(result, ToolReturn) else result
    return Seen(value, ToolReturnPart("", value).model_response_str())


def _call(part: ToolCallPart) -> ToolCall:
    return ToolCall(part.tool_call_id, part.tool_name, part.args or {})


def _arguments(call: ToolCall) -> str | dict[str, Any]:
    return call.arguments if isinstance(call.arguments, str) else dict(call.arguments)


def _parts(calls: Sequence[ToolCall | None]) -> list[Any]:
    return [ToolCallPart(call.name, _arguments(call), call.id) for call in calls if call]


def _split(messages: Sequence[ModelMessage]) -> Iterator[Item]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield Calls(
                message, [_call(it) for it in message.parts if isinstance(it, ToolCallPart)]
            )
            continue
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                yield Result(part, part.tool_call_id, str(part.content))
            elif isinstance(part, UserPromptPart):
                yield Said(part, part.content if isinstance(part.content, str) else "")
            else:
                yield Said(part)


def _join(mended: Sequence[Mended], last: ModelMessage) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    parts: list[Any] = []
    for item in mended:
        if not isinstance(item, Calls):
            parts.append(_part(item))
        elif response := _response(item):
            messages += [ModelRequest(parts), response] if parts else [response]
            parts = []
    # The last request carries the instructions.
    request = last if isinstance(last, ModelRequest) else ModelRequest([])
    return [*messages, replace(request, parts=parts)]


def _response(item: Calls) -> ModelResponse | None:
    if item.native is None:
        return ModelResponse(_parts(item.calls))
    calls, parts = iter(item.calls), []
    for part in item.native.parts:
        if not isinstance(part, ToolCallPart):
            parts.append(part)
        elif call := next(calls):
            parts.append(replace(part, tool_call_id=call.id, args=_arguments(call)))
    return replace(item.native, parts=parts) if parts else None


def _part(item: Answered | Said | history.Note) -> Any:
    if isinstance(item, Said):
        return item.native
    if isinstance(item, history.Note):
        return UserPromptPart(item.text)
    if item.reply is None:
        return replace(item.native, tool_call_id=item.call.id)
    part = ToolReturnPart(item.call.name, item.reply.value, item.call.id)
    return part if item.reply.state in ("ok", "done") else replace(part, outcome="failed")
