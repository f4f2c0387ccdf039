"""Two providers' wires. A reply is a message as the history keeps it, with `tokens`."""

import json
import os
import re
from http.client import HTTPConnection
from typing import Protocol
from urllib.parse import urlsplit

from rpc import Json

SYSTEM = "You help a person who works in an editor."
WHOLE = ("end_turn", "tool_use")


class ModelError(Exception):
    pass


class TooLong(ModelError):
    pass


class Model(Protocol):
    def ask(self, messages: list[Json], tools: list[Json]) -> Json: ...


def post(url: str, headers: dict[str, str], body: Json) -> str:
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    try:
        headers = headers | {"content-type": "application/json"}
        connection.request("POST", parts.path, json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    if response.status == 200:
        return text
    raise (TooLong if re.search("too long|context_length_exceeded", text) else ModelError)(text)


class Messages:
    """Anthropic's messages, streamed."""

    def ask(self, messages: list[Json], tools: list[Json]) -> Json:
        body = {"model": "mock", "max_tokens": 500, "stream": True, "system": SYSTEM}
        body["messages"] = self.encode(messages)
        if tools:
            body["tools"] = [
                {
                    "name": t["name"],
                    "description": t["description"],
                    "input_schema": t["inputSchema"],
                }
                for t in tools
            ]
        headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
        return self.decode(post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", headers, body))

    def encode(self, messages: list[Json]) -> list[Json]:
        turns: list[Json] = []

        def add(role: str, **block: object) -> None:
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"].append(block)

        for message in messages:
            if message["text"]:
                add(message["role"], type="text", text=message["text"])
            for call in message["calls"]:
                add(
                    "assistant",
                    type="tool_use",
                    id=call["id"],
                    name=call["name"],
                    input=call["input"],
                )
            for call in message["calls"]:
                if "result" in call:
                    outcome = {"content": call["result"], "is_error": call["failed"]}
                    add("user", type="tool_result", tool_use_id=call["id"], **outcome)
        return turns

    def decode(self, stream: str) -> Json:
        text = ""
        calls: dict[int, Json] = {}
        usage: Json = {}
        for line in stream.split("\n"):
            match json.loads(line[5:]) if line.startswith("data:") else None:
                case {"delta": {"stop_reason": str(reason)}} if reason not in WHOLE:
                    raise ModelError(f"The reply was cut off: {reason}.")
                case {"message": {"usage": counts}} | {"usage": counts}:
                    usage |= counts or {}
                case {"content_block": {"type": "tool_use"} as block, "index": index}:
                    calls[index] = {"id": block["id"], "name": block["name"], "input": ""}
                case {"delta": {"partial_json": part}, "index": index}:
                    calls[index]["input"] += part
                case {"delta": {"text": part}}:
                    text += part
                case {"type": "message_stop"}:
                    parsed = [c | {"input": json.loads(c["input"] or "{}")} for c in calls.values()]
                    tokens = sum(n or 0 for name, n in usage.items() if name.endswith("_tokens"))
                    return {"role": "assistant", "text": text, "calls": parsed, "tokens": tokens}
        raise ModelError("The reply ended before message_stop.")


class Responses:
    """OpenAI's responses, plain. What the provider already holds is not sent again."""

    def __init__(self) -> None:
        # The id of the last response, and the items that it stands for.
        self.previous: tuple[str, list[Json]] = "", []

    def ask(self, messages: list[Json], tools: list[Json]) -> Json:
        items = self.encode(messages)
        body: Json = {"model": "mock", "instructions": SYSTEM, "input": items}
        previous, held = self.previous
        if previous and items[: len(held)] == held:
            body |= {"previous_response_id": previous, "input": items[len(held) :]}
        body["tools"] = [
            {
                "type": "function",
                "name": t["name"],
                "description": t["description"],
                "parameters": t["inputSchema"],
            }
            for t in tools
        ]
        headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        response = json.loads(post(os.environ["OPENAI_BASE_URL"] + "/responses", headers, body))
        reply = self.decode(response)
        if tools:
            self.previous = response["id"], items + self.encode([reply])
        return reply

    def encode(self, messages: list[Json]) -> list[Json]:
        items: list[Json] = []
        for message in messages:
            if message["text"]:
                items.append({"role": message["role"], "content": message["text"]})
            items += [
                {
                    "type": "function_call",
                    "call_id": c["id"],
                    "name": c["name"],
                    "arguments": json.dumps(c["input"]),
                }
                for c in message["calls"]
            ]
            items += [
                {"type": "function_call_output", "call_id": c["id"], "output": c["result"]}
                for c in message["calls"]
                if "result" in c
            ]
        return items

    def decode(self, response: Json) -> Json:
        if response.get("status") != "completed":
            raise ModelError(f"The response is not complete: {response.get('error')}")
        text, calls = "", []
        for item in response["output"]:
            if item["type"] == "message":
                text += "".join(part.get("text", "") for part in item["content"])
            elif item["type"] == "function_call":
                arguments = json.loads(item["arguments"])
                calls.append({"id": item["call_id"], "name": item["name"], "input": arguments})
        tokens = (response.get("usage") or {}).get("total_tokens", 0)
        return {"role": "assistant", "text": text, "calls": calls, "tokens": tokens}
