"""AG-UI's requests and messages, as plain JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from uuid import uuid4

from proofrail_port.errors import BadParamsError
from proofrail_port.gate import values
from proofrail_port.gate.integrations import history
from proofrail_port.gate.integrations.history import (
    Answered,
    Calls,
    Item,
    Json,
    Mended,
    Reasoning,
    Result,
    Said,
)
from proofrail_port.gate.model import Answer, Reply, ToolCall

_RESPONSE_SCHEMA = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "editedArgs": {"type": "object"},
        "reason": {"type": "string"},
    },
    "required": ["approved"],
}


@dataclass(frozen=True)
class Request:
    """What a client asks for."""

    body: Json
    """For the framework: it has no decisions, and each of its calls has a result."""
    answers: list[Answer]
    withdrawn: list[str]
    has_message: bool
    calls: list[ToolCall]
    unanswered: list[int]
    """The places in `calls` of those for which the client has no result."""
    client_tools: list[str]
    reasoning: dict[str, list[Reasoning]]
    """By the id of the model's message that it leads up to."""


def read_request(body: Json, by: str | None) -> Request:
    """Raises `BadParamsError` for a body that is not AG-UI's."""
    try:
        return _read_request(body, by)
    except (AttributeError, KeyError, TypeError) as error:
        raise BadParamsError("its messages, tools or resume are not in AG-UI's form") from error


def split(messages: Sequence[Json]) -> list[Item]:
    """The items of a list of messages."""
    return list(map(_item, messages))


def join(mended: Sequence[Mended]) -> list[Json]:
    """The messages for a client, in which a call that waits has no result."""
    messages = []
    for item in mended:
        if isinstance(item, Said):
            messages.append(item.native)
        elif isinstance(item, Calls):
            messages += _with_calls(item.native, item.calls)
        elif isinstance(item, Answered) and item.reply is None:
            messages.append({**item.native, "toolCallId": item.call.id})
        elif isinstance(item, Answered) and item.reply and item.reply.state != "asked":
            own_id = {"id": item.native["id"]} if item.native else {}
            messages.append(_result(item.call, item.reply.text) | own_id)
    return messages


def result_event(call: ToolCall, reply: Reply) -> Json:
    """Gives a client the result of a call from an earlier request."""
    result = _result(call, reply.text)
    return {"type": "TOOL_CALL_RESULT", "messageId": result.pop("id"), **result}


def interrupts(asks: dict[str, ToolCall]) -> list[Json]:
    """Each holds its whole call, since a model may give two calls one id."""
    ids = [call.id for call in asks.values()]
    return [
        {
            "id": ask,
            "reason": "tool_call" if ids.count(call.id) == 1 else "confirmation",
            **({"toolCallId": call.id} if ids.count(call.id) == 1 else {}),
            "message": f"Approve {call.name}({history.arguments_text(call)})?",
            "responseSchema": _RESPONSE_SCHEMA,
            "metadata": {"name": call.name, "arguments": history.arguments_text(call)},
        }
        for ask, call in asks.items()
    ]


def _read_request(body: Json, by: str | None) -> Request:
    items, entries = split(body["messages"]), body.get("resume") or []
    client_tools = [tool["name"] for tool in body.get("tools") or []]
    results = history.results_by_call(items)
    messages: list[Json] = []
    calls: list[ToolCall] = []
    unanswered = []
    for at, item in enumerate(items):
        if isinstance(item, Said):
            messages.append(item.native)
        elif isinstance(item, Calls):
            # A call that was cut short was never made.
            whole = [
                it if it and (_is_whole(it) or (at, it.id) in results) else None
                for it in item.calls
            ]
            messages += _with_calls(item.native, whole)
            for call in filter(None, whole):
                own = results.get((at, call.id))
                messages.append(own[0].native if own else _result(call, history.NOT_RUN))
                unanswered += [] if own else [len(calls)]
                calls.append(call)

    last = items[-1] if items else None
    has_message = isinstance(last, Said) and last.user_text is not None
    client_calls = {call.id for call in calls if call.name in client_tools}
    if not (has_message or (isinstance(last, Result) and last.call_id in client_calls)):
        messages.append({"id": str(uuid4()), "role": "user", "content": history.NUDGE})
    inner = {name: value for name, value in body.items() if name != "resume"}
    withdrawn = [it["interruptId"] for it in entries if it["status"] == "cancelled"]
    answers = [_answer(it, by) for it in entries if it["status"] != "cancelled"]
    inner["messages"] = messages
    reasoning = _reasoning(messages)
    return Request(
        inner, answers, withdrawn, has_message, calls, unanswered, client_tools, reasoning
    )


def _reasoning(messages: Sequence[Json]) -> dict[str, list[Reasoning]]:
    found: dict[str, list[Reasoning]] = {}
    blocks: list[Reasoning] = []
    for message in messages:
        if message["role"] != "reasoning":
            if blocks and message["role"] == "assistant" and "id" in message:
                found[message["id"]] = blocks
            blocks = []
        elif signature := message.get("encryptedValue"):
            blocks.append(Reasoning(message["id"], message.get("content") or "", signature))
    return found


def _answer(entry: Json, by: str | None) -> Answer:
    ask, payload = entry["interruptId"], entry.get("payload")
    if not (entry["status"] == "resolved" and isinstance(ask, str) and isinstance(payload, dict)):
        raise BadParamsError('an entry of resume must be "cancelled", or "resolved" with a payload')
    if not isinstance(payload.get("approved"), bool):
        raise BadParamsError("a payload's approved must be true or false")
    note = payload.get("reason") or None
    return Answer(ask, payload["approved"], note, payload.get("editedArgs"), by)


def _item(message: Json) -> Item:
    content = message.get("content")
    text = content if isinstance(content, str) else ""
    if message["role"] == "assistant":
        return Calls(message, list(_calls(message)))
    if message["role"] == "tool":
        return Result(message, message["toolCallId"], text)
    return Said(message, text if message["role"] == "user" else None)


def _calls(message: Json) -> Iterator[ToolCall]:
    for call in message.get("toolCalls") or []:
        found = ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
        if not all(isinstance(text, str) for text in found):
            raise BadParamsError("a call's id, name and arguments must be strings")
        yield found


def _with_calls(message: Json, calls: Sequence[ToolCall | None]) -> list[Json]:
    kept = [
        {
            **own,
            "id": call.id,
            "function": {"name": call.name, "arguments": history.arguments_text(call)},
        }
        for own, call in zip(message.get("toolCalls") or [], calls, strict=True)
        if call
    ]
    rest = {name: value for name, value in message.items() if name != "toolCalls"}
    return [{**rest, "toolCalls": kept}] if kept else [rest] if rest.get("content") else []


def _is_whole(call: ToolCall) -> bool:
    return isinstance(values.comparable(call.arguments), dict)


def _result(call: ToolCall, text: str) -> Json:
    return {"id": str(uuid4()), "role": "tool", "toolCallId": call.id, "content": text}
