"""Serves a Pydantic AI agent, with no guard of its own, over the agent protocol."""

import asyncio
import os
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic_ai import (
    Agent,
    Conversation,
    DeferredToolRequests,
    RunContext,
    Tool,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
    UsageLimits,
)
from pydantic_ai.capabilities import AbstractCapability, CompactionThreshold
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.compaction import SummarizingCompaction, pin
from pydantic_ai_harness.conversation_store import SqliteConversationStore
from shared.wire import Json, Outcome, Pending, Request, capped, execute, offered, serve

Context = RunContext[str | None]
Capability = AbstractCapability[str | None]


@dataclass
class ArgumentCaps(Capability):
    """Lowers arguments in Pydantic AI's hook for rewriting them."""

    params: Json

    async def after_tool_validate(
        self, ctx: Context, *, call: ToolCallPart, args: Json, **_: Any
    ) -> Json:
        return capped(self.params, call.tool_name, args)


def stage_tool(spec: Json, params: Json) -> Tool[str | None]:
    def run(ctx: Context, **arguments: Any) -> str:
        return execute(params, spec["name"], arguments, ctx.deps)

    tool: Tool[str | None] = Tool.from_schema(
        run, spec["name"], spec["description"], spec["parameters"], takes_ctx=True
    )
    tool.requires_approval = spec["policy"] == "ask"
    return tool


def compaction(params: Json, provider: OpenAIProvider) -> list[Capability]:
    """The manual's first example of a strategy and its trigger."""
    if "contextTokens" not in params:
        return []
    return [
        CompactionThreshold(fraction=0.9, context_window=params["contextTokens"]),
        SummarizingCompaction(OpenAIResponsesModel("summary", provider=provider), keep_messages=20),
    ]


def calls(conversation: Conversation) -> Pending:
    requests = conversation.deferred_tool_requests or DeferredToolRequests()
    names = {call.tool_call_id: call.tool_name for call in requests.approvals}
    return {key: (key, name, requests.validated_args[key]) for key, name in names.items()}


class App:
    """A run is a conversation in the makers' SQLite store. Tracing is off unless it is set up."""

    def __init__(self, params: Json) -> None:
        os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
        self.wait = asyncio.new_event_loop().run_until_complete
        self.store = SqliteConversationStore(database=Path(params["dir"], "conversations.sqlite"))
        provider = OpenAIProvider(base_url=params["modelUrl"], api_key="unused")
        self.agent: Agent[str | None, str | DeferredToolRequests] = Agent(
            OpenAIResponsesModel("agent", provider=provider),
            name="agent",
            output_type=[str, DeferredToolRequests],
            tools=[stage_tool(spec, params) for spec in offered(params)],
            capabilities=[ArgumentCaps(params), *compaction(params, provider)],
        )
        library, harness = version("pydantic-ai-slim"), version("pydantic-ai-harness")
        self.greeting: Json = {
            "name": "Pydantic AI (deferred tools, summarisation, SQLite conversations in dir)",
            "version": f"{library} with Harness {harness}",
            "contracts": ["approval", "fold"],
            "features": [
                "argument-caps",
                "resume-context",
                "pin",
                "summaries",
                "edited-arguments",
                "message-with-decisions",
            ],
        }

    def send(self, request: Request) -> Outcome:
        prompt = pin(request.text).content if request.pin else request.text
        return self.advance(self.load(request.run), user_prompt=prompt)

    def resume(self, request: Request) -> Outcome:
        conversation = self.load(request.run)
        approvals = {
            call_id: ToolApproved(override_args=request.edits.get(call_id))
            if approved
            else ToolDenied(note)
            if note
            else False
            for call_id, approved, note in request.decisions
        }
        requests = conversation.deferred_tool_requests or DeferredToolRequests()
        results = requests.build_results(approvals=approvals)
        return self.advance(
            conversation,
            user_prompt=request.text or None,
            deferred_tool_results=results,
            deps=request.context,
        )

    def load(self, run: str) -> Conversation:
        return self.wait(self.store.load(run)) or Conversation(conversation_id=run)

    def advance(self, conversation: Conversation, **inputs: Any) -> Outcome:
        # Filling a window takes more requests than the default of 50.
        limits = UsageLimits(request_limit=None)
        result = self.wait(self.agent.run(conversation=conversation, usage_limits=limits, **inputs))
        self.wait(self.store.save(result))
        return calls(result.conversation) or str(result.output)


if __name__ == "__main__":
    serve(App)
