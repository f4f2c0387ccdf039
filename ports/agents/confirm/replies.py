"""A model's reply in the forms of chat completions, Responses and Gemini."""

import json
from dataclasses import dataclass
from typing import Any, Literal
from uuid import uuid4

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    namespace: str | None = None
    id: str | None = None
    """By default a new one."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    prompt_tokens: int = 1000
    is_cut_short: bool = False
    """The body is the first bytes of a JSON object, as from a gateway that broke off."""
    status: int = 200
    ending: Literal["whole", "none", "error"] = "whole"
    """After its first event, a stream may just end, or report an error."""


def encode(path: str, request: Json, reply: Reply) -> tuple[str, str]:
    """The content type and the body."""
    if reply.is_cut_short:
        return "application/json", '{"id": "reply", "cho'
    if reply.status != 200:
        error = {"code": reply.status, "message": "No such model.", "status": "INVALID_ARGUMENT"}
        return _plain({"error": error | {"type": "invalid_request_error"}})
    if path.endswith("/responses"):
        return _stream([f"event: {it['type']}\ndata: {json.dumps(it)}" for it in _responses(reply)])
    if ":streamGenerateContent" in path:
        return _stream([f"data: {json.dumps(_gemini(reply))}"])
    if ":generateContent" in path:
        return _plain(_gemini(reply))
    return _chat(reply, is_streamed=bool(request.get("stream")))


def _plain(body: Json) -> tuple[str, str]:
    return "application/json", json.dumps(body)


def _stream(events: list[str]) -> tuple[str, str]:
    return "text/event-stream", "".join(f"{event}\n\n" for event in events)


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid4().hex[:16]}"


def _chat(reply: Reply, is_streamed: bool) -> tuple[str, str]:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message.setdefault("tool_calls", []).append(
            {
                "index": index,
                "id": call.id or _new_id("call"),
                "type": "function",
                "function": function,
            }
        )
    head = {"id": _new_id("chatcmpl"), "created": 1, "model": "mock"}
    end: Json = {"index": 0, "finish_reason": "tool_calls" if reply.calls else "stop"}
    tokens = reply.prompt_tokens
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    if not is_streamed:
        choices = [end | {"message": message}]
        return _plain(head | {"object": "chat.completion", "choices": choices, "usage": usage})
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [end | {"delta": {}}]},
        {"choices": [], "usage": usage},
    ]
    head["object"] = "chat.completion.chunk"
    events = [*(f"data: {json.dumps(head | it)}" for it in chunks), "data: [DONE]"]
    error = {"error": {"message": "The server had an error. Please retry.", "type": "server_error"}}
    endings = {"whole": events[1:], "none": [], "error": [f"data: {json.dumps(error)}"]}
    return _stream([events[0], *endings[reply.ending]])


def _responses(reply: Reply) -> list[Json]:
    items: list[Json] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        items.append({"type": "reasoning", "id": _new_id("rs"), "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append(
            {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}
        )
    for call in reply.calls:
        item = {"type": "function_call", "id": _new_id("fc"), "call_id": call.id or _new_id("call")}
        item |= {"name": call.name, "arguments": json.dumps(call.arguments)}
        items.append(item | ({"namespace": call.namespace} if call.namespace else {}))
    tokens = reply.prompt_tokens
    usage = {"input_tokens": tokens, "output_tokens": 9, "total_tokens": tokens + 9}
    response = {"id": _new_id("resp"), "object": "response"}
    whole = response | {"status": "completed", "output": items, "usage": usage}
    events: list[Json] = [
        {"type": "response.created", "response": response},
        *(
            {"type": f"response.output_item.{step}", "output_index": index, "item": item}
            for index, item in enumerate(items)
            for step in ("added", "done")
        ),
        {"type": "response.completed", "response": whole},
    ]
    return events if reply.ending == "whole" else events[:-2]


def _gemini(reply: Reply) -> Json:
    parts: list[Json] = [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []
    parts += [{"text": reply.text}] if reply.text else []
    for call in reply.calls:
        named = {"id": call.id} if call.id else {}
        parts.append({"functionCall": {"name": call.name, "args": call.arguments, **named}})
    tokens = reply.prompt_tokens
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 9, "totalTokenCount": tokens + 9}
    candidate: Json = {
        "index": 0,
        "content": {"role": "model", "parts": parts},
        "finishReason": "STOP",
    }
    if reply.ending != "whole":
        del candidate["finishReason"]
    return {"candidates": [candidate], "usageMetadata": usage}
