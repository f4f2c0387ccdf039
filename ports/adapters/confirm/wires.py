"""A model's reply on the three wires that the frameworks use, plain or streamed."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

Json = dict[str, Any]

_ids = count()


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json | str
    """Text is sent as it is."""
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    error: tuple[int, Json] | None = None
    """A status and the provider's error, in place of all else."""
    is_cut: bool = False
    """Whether a stream stops before it has closed its last part."""
    is_at_limit: bool = False
    """Whether the model ran out of tokens."""


def is_model(path: str) -> bool:
    return path.endswith(("/chat/completions", "/responses")) or "enerateContent" in path


def encode(path: str, request: Json, reply: Reply) -> tuple[int, str, str]:
    """The status, the media type and the body."""
    if reply.error:
        return reply.error[0], "application/json", json.dumps({"error": reply.error[1]})
    is_gemini = "enerateContent" in path
    wire = _gemini if is_gemini else _responses if path.endswith("/responses") else _chat
    whole, events = wire(request, reply, len(json.dumps(request)) // 4)
    if not (request.get("stream") or "streamGenerate" in path):
        return 200, "application/json", json.dumps(whole)
    sent = events[: -2 if wire is _responses else -1] if reply.is_cut else events
    return 200, "text/event-stream", "".join(f"data: {json.dumps(it)}\n\n" for it in sent)


def _chat(request: Json, reply: Reply, tokens: int) -> tuple[Json, list[Json]]:
    calls = [
        {"index": index, "id": it.id, "type": "function", "function": _function(it)}
        for index, it in enumerate(reply.calls)
    ]
    said: Json = {"role": "assistant", "content": reply.text}
    said |= {"tool_calls": calls} if calls else {}
    ending = "length" if reply.is_at_limit else "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    about = {"id": f"reply_{next(_ids)}", "created": 1, "model": request["model"]}
    chunk = about | {"object": "chat.completion.chunk"}
    choice = {"index": 0, "finish_reason": ending, "message": said}
    return about | {"object": "chat.completion", "choices": [choice], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": said}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}], "usage": usage},
    ]


def _responses(request: Json, reply: Reply, tokens: int) -> tuple[Json, list[Json]]:
    output: list[Json] = [
        {"type": "function_call", "id": f"fc_{next(_ids)}", "call_id": it.id, **_function(it)}
        for it in reply.calls
    ]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "role": "assistant", "content": content}
        output.append(message | {"id": f"msg_{next(_ids)}"})
    status = "incomplete" if reply.is_at_limit else "completed"
    about = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "tools": []}
    about |= {"model": request["model"], "parallel_tool_calls": True, "tool_choice": "auto"}
    usage: Json = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    output = [item | {"status": "completed"} for item in output]
    whole = about | {"status": status, "output": output, "usage": usage}
    if reply.is_at_limit:
        whole["incomplete_details"] = {"reason": "max_output_tokens"}
    events = [
        ("created", {"response": about | {"status": "in_progress", "output": []}}),
        *(event for index, item in enumerate(output) for event in _item_events(index, item)),
        (status, {"response": whole}),
    ]
    return whole, [
        {"type": f"response.{kind}", "sequence_number": number, **members}
        for number, (kind, members) in enumerate(events)
    ]


def _item_events(index: int, item: Json) -> Iterator[tuple[str, Json]]:
    place = {"output_index": index, "item_id": item["id"]}
    if item["type"] == "message":
        yield "output_item.added", place | {"item": item | {"content": []}}
        text = {"content_index": 0, "delta": item["content"][0]["text"], "logprobs": []}
        yield "output_text.delta", place | text
    else:
        yield "output_item.added", place | {"item": item | {"arguments": ""}}
        yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
    yield "output_item.done", place | {"item": item}


def _gemini(_: Json, reply: Reply, tokens: int) -> tuple[Json, list[Json]]:
    parts: list[Json] = [
        {"functionCall": {"id": it.id, "name": it.name, "args": it.arguments}} for it in reply.calls
    ]
    said = {"content": {"role": "model", "parts": parts or [{"text": reply.text}]}}
    ending = {"finishReason": "MAX_TOKENS" if reply.is_at_limit else "STOP"}
    usage = {"usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 1}}
    last = {"content": {"role": "model", "parts": [{"text": ""}]}} | ending
    events: list[Json] = [{"candidates": [said]}, {"candidates": [last], **usage}]
    return {"candidates": [said | ending], **usage}, events


def _function(call: Call) -> Json:
    text = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    return {"name": call.name, "arguments": text}
