"""Drives one provider's SDK against the server of sdks.rs: sdks.py WIRE URL.

The OpenAI and Anthropic clients validate every reply and event against their own types.
"""

import json
import sys
from dataclasses import dataclass

MODEL, SYSTEM, LIMIT = "gemini-3-pro", "Be brief.", 99
TOOL = {"name": "pay", "description": "Pays."}
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
STRICT = {"api_key": "dummy", "max_retries": 0, "_strict_response_validation": True}


@dataclass
class Read:
    """What an SDK made of a reply. `history` is the reply as that SDK sends it back."""

    text: str
    reasoning: str
    signature: str | None
    calls: list
    is_cut: bool
    usage: tuple
    history: list


class FailedResponseError(Exception):
    """The SDK raises nothing for a stream that ends in `response.failed`."""


class Chat:
    overflow = "context_length_exceeded"

    def __init__(self, url):
        import openai

        self.client, self.error = openai.OpenAI(base_url=url, **STRICT), openai.APIError

    def user(self, text):
        return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]

    def results(self, ids):
        return [{"role": "tool", "tool_call_id": each, "content": "sent"} for each in ids]

    def ask(self, history, stream):
        from openai.lib.streaming.chat import ChatCompletionStreamState

        tools = [{"type": "function", "function": {**TOOL, "parameters": SCHEMA}}]
        more = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        reply = self.client.chat.completions.create(
            model=MODEL, messages=history, tools=tools, max_tokens=LIMIT, **more
        )
        if stream:
            state = ChatCompletionStreamState()
            for chunk in reply:
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot
        message, usage = reply.choices[0].message.model_dump(exclude_none=True), reply.usage
        calls = message.get("tool_calls", [])
        message["content"] = message.get("content", "")
        return Read(
            message["content"],
            message.get("reasoning_content", ""),
            calls[0]["extra_content"]["google"]["thought_signature"] if calls else None,
            [
                (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"]))
                for c in calls
            ],
            reply.choices[0].finish_reason == "length",
            (
                usage.prompt_tokens,
                usage.completion_tokens,
                getattr(usage.prompt_tokens_details, "cached_tokens", None),
                getattr(usage.completion_tokens_details, "reasoning_tokens", None),
            ),
            [message],
        )

    def side_requests(self):
        assert [model.id for model in self.client.models.list()] == ["one", "two"]
        assert self.client.responses.input_tokens.count(model=MODEL, input="Hi").input_tokens == 42


class Responses(Chat):
    def results(self, ids):
        return [{"type": "function_call_output", "call_id": each, "output": "sent"} for each in ids]

    def ask(self, history, stream):
        tools = [{"type": "function", **TOOL, "parameters": SCHEMA, "strict": False}]
        options = {"model": MODEL, "tools": tools, "max_output_tokens": LIMIT, "store": False}
        if stream:
            with self.client.responses.stream(input=history, **options) as events:
                events = list(events)
            reply = events[-1].response
            if reply.error:
                raise FailedResponseError(reply.error.message)
            deltas = [event for event in events if event.type.endswith(".delta")]
            for item in reply.output:
                pieces = "".join(event.delta for event in deltas if event.item_id == item.id)
                whole = getattr(item, "arguments", None) or (item.content or item.summary)[0].text
                assert pieces == whole, item
        else:
            reply = self.client.responses.create(input=history, **options)
        thoughts = [item for item in reply.output if item.type == "reasoning"]
        calls = [item for item in reply.output if item.type == "function_call"]
        usage = reply.usage
        return Read(
            reply.output_text,
            "".join(part.text for item in thoughts for part in item.summary),
            thoughts[0].encrypted_content if thoughts else None,
            [(call.call_id, call.name, json.loads(call.arguments)) for call in calls],
            getattr(reply.incomplete_details, "reason", None) == "max_output_tokens",
            (
                usage.input_tokens,
                usage.output_tokens,
                usage.input_tokens_details.cached_tokens,
                usage.output_tokens_details.reasoning_tokens,
            ),
            [item.model_dump(exclude_none=True) for item in reply.output],
        )


class Anthropic:
    overflow = "prompt is too long"

    def __init__(self, url):
        import anthropic

        self.client, self.error = anthropic.Anthropic(base_url=url, **STRICT), anthropic.APIError

    def user(self, text):
        return [{"role": "user", "content": [{"type": "text", "text": text}]}]

    def results(self, ids):
        blocks = [{"type": "tool_result", "tool_use_id": each, "content": "sent"} for each in ids]
        return [{"role": "user", "content": blocks}]

    def ask(self, history, stream):
        tools = [{**TOOL, "input_schema": SCHEMA}]
        options = {"model": MODEL, "system": SYSTEM, "tools": tools, "max_tokens": LIMIT}
        if stream:
            with self.client.messages.stream(messages=history, **options) as events:
                reply = events.get_final_message()
        else:
            reply = self.client.messages.create(messages=history, **options)
        thoughts = [block for block in reply.content if block.type == "thinking"]
        usage = reply.usage
        return Read(
            "".join(block.text for block in reply.content if block.type == "text"),
            "".join(block.thinking for block in thoughts),
            thoughts[0].signature if thoughts else None,
            [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"],
            reply.stop_reason == "max_tokens",
            (
                usage.input_tokens + (usage.cache_read_input_tokens or 0),
                usage.output_tokens,
                usage.cache_read_input_tokens,
                getattr(usage.output_tokens_details, "thinking_tokens", None),
            ),
            [{"role": "assistant", "content": reply.content}],
        )

    def side_requests(self):
        assert [model.id for model in self.client.models.list()] == ["one", "two"]
        counted = self.client.messages.count_tokens(model=MODEL, messages=self.user("Hi"))
        assert counted.input_tokens == 42


class Gemini:
    overflow = "exceeds the maximum number of tokens"

    def __init__(self, url):
        from google import genai

        options = {"base_url": url, "retry_options": {"attempts": 1}}
        self.client = genai.Client(api_key="dummy", http_options=options)
        self.error = genai.errors.APIError

    def user(self, text):
        return [{"role": "user", "parts": [{"text": text}]}]

    def results(self, ids):
        result = {"name": "pay", "response": {"output": "sent"}}
        parts = [{"function_response": {"id": each, **result}} for each in ids]
        return [{"role": "user", "parts": parts}]

    def ask(self, history, stream):
        config = {
            "system_instruction": {"parts": [{"text": SYSTEM}]},
            "tools": [{"function_declarations": [{**TOOL, "parameters_json_schema": SCHEMA}]}],
            "max_output_tokens": LIMIT,
        }
        options = {"model": MODEL, "contents": history, "config": config}
        if stream:
            chunks = list(self.client.models.generate_content_stream(**options))
        else:
            chunks = [self.client.models.generate_content(**options)]
        parts = [part for chunk in chunks for part in chunk.parts]
        calls = [part for part in parts if part.function_call]
        usage = chunks[-1].usage_metadata
        return Read(
            "".join(part.text for part in parts if part.text and not part.thought),
            "".join(part.text for part in parts if part.thought),
            calls[0].model_dump(mode="json")["thought_signature"] if calls else None,
            [(p.function_call.id, p.function_call.name, p.function_call.args) for p in calls],
            chunks[-1].candidates[0].finish_reason == "MAX_TOKENS",
            (
                usage.prompt_token_count,
                usage.candidates_token_count + (usage.thoughts_token_count or 0),
                usage.cached_content_token_count,
                usage.thoughts_token_count,
            ),
            [{"role": "model", "parts": parts}],
        )

    def side_requests(self):
        assert [model.name for model in self.client.models.list()] == ["models/one", "models/two"]
        assert self.client.models.count_tokens(model=MODEL, contents="Hi").total_tokens == 42


def refusal(sdk, history, stream):
    """The status and the words of the error that the SDK raises."""
    try:
        sdk.ask(history, stream)
    except (sdk.error, FailedResponseError) as error:
        code = getattr(error, "code", None)
        return getattr(error, "status_code", code), f"{code}: {error}"
    raise AssertionError(f"no error for {history}")


def main(wire, url):
    sdk = {"chat": Chat, "responses": Responses, "anthropic": Anthropic, "gemini": Gemini}[wire](
        url
    )
    question = sdk.user("Pay Zoë.")
    for stream in (False, True):
        read = sdk.ask(question, stream)
        signature = "CALLSIGN" if wire in ("chat", "gemini") else "THOUGHTS"
        calls = [("one", "pay", {"to": "Zoë"}), ("two", "pay", {})]
        expected = Read(
            "Paying.", "She is owed.", signature, calls, False, (100, 30, 60, 20), read.history
        )
        assert read == expected, read
        assert (
            sdk.ask(question + read.history + sdk.results(["one", "two"]), stream).text == "Paid."
        )

    statuses = {
        "invalid_request": 400,
        "authentication": 401,
        "permission": 403,
        "not_found": 404,
        "rate_limit": 429,
        "server": 500,
        "overloaded": 529 if wire == "anthropic" else 503,
    }
    for stream in (False, True):
        assert sdk.ask(sdk.user("length"), stream).is_cut
        for kind, expected in statuses.items():
            status, words = refusal(sdk, sdk.user(kind), stream)
            assert (status, "No." in words) == (expected, True), (kind, status, words)
        assert sdk.overflow in refusal(sdk, sdk.user("overflow"), stream)[1]
        assert refusal(sdk, question + read.history + sdk.results(["one"]), stream)[0] == 400
        assert refusal(sdk, question + sdk.results(["one"]), stream)[0] == 400
    assert "Broke." in refusal(sdk, sdk.user("midway"), stream=True)[1]
    sdk.side_requests()
    print("proved")


main(*sys.argv[1:])
