"""Serves an OpenAI Agents SDK agent, with no guard of its own, over the agent protocol."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from agents import (
    Agent,
    FunctionTool,
    OpenAIResponsesModel,
    Runner,
    RunResult,
    RunState,
    Session,
    SQLiteSession,
    Tool,
    ToolApprovalItem,
    default_tool_error_function,
    set_tracing_disabled,
)
from agents.tool_context import ToolContext
from openai import AsyncOpenAI
from shared.wire import Json, Outcome, Pending, Request, execute, offered, serve

State = RunState[Json, Agent[Json]]


@dataclass
class Delegation:
    task: str


def calls(items: Iterable[ToolApprovalItem]) -> Pending:
    return {str(it.call_id): (str(it.call_id), str(it.name), it.arguments or "") for it in items}


class App:
    """A run is a session. While it is paused, its `RunState` is a file beside the sessions."""

    def __init__(self, params: Json) -> None:
        set_tracing_disabled(True)
        self.params = params
        self.wait = asyncio.new_event_loop().run_until_complete
        self.client = AsyncOpenAI(base_url=params["modelUrl"], api_key="unused")
        tools: list[Tool] = [self.tool(spec) for spec in offered(params)]

        def assemble(name: str, tools: list[Tool]) -> Agent[Json]:
            return Agent(name, model=OpenAIResponsesModel(name, self.client), tools=tools)

        if "delegate" in params:
            child = assemble("child", tools)
            purpose = "Hand a task to another agent and get its answer."
            tools = [*tools, child.as_tool(params["delegate"], purpose, parameters=Delegation)]
        self.agent = assemble("agent", tools)
        self.greeting: Json = {
            "name": "OpenAI Agents SDK (needs_approval, SQLite session and RunState in dir)",
            "version": version("openai-agents"),
            "contracts": ["approval"],
            "features": ["resume-context", "delegation", "always-allow", "message-with-decisions"],
        }

    def tool(self, spec: Json) -> FunctionTool:
        async def run(call: ToolContext[Any], arguments: str) -> str:
            """Like a tool from `@function_tool`, it parses its input and gives errors as text."""
            try:
                json.loads(arguments)
                given = (spec["name"], arguments, call.context["value"])
                return await asyncio.to_thread(execute, self.params, *given)
            except Exception as error:
                return default_tool_error_function(call, error)

        return FunctionTool(
            spec["name"],
            spec["description"],
            spec["parameters"],
            run,
            strict_json_schema=False,
            needs_approval=spec["policy"] == "ask",
        )

    def send(self, request: Request) -> Outcome:
        return self.advance(request.text, request.run)

    def resume(self, request: Request) -> Outcome:
        state = self.load(request.run, request.context)
        return self.decide(state, request, {key: key for key, _, _ in request.decisions})

    def decide(self, state: State, request: Request, call_ids: Mapping[str, str]) -> Outcome:
        items = {item.call_id: item for item in state.get_interruptions()}
        for key, approved, note in request.decisions:
            if approved:
                state.approve(items[call_ids[key]], always_approve=key in request.always)
            else:
                state.reject(items[call_ids[key]], rejection_message=note)
        if request.text:
            state.add_input(request.text)
        return self.advance(state, request.run)

    def load(self, run: str, context: str | None = None) -> State:
        return self.parse(self.state_file(run).read_text(), context)

    def parse(self, text: str, context: str | None) -> State:
        return self.wait(
            RunState.from_string(self.agent, text, context_override={"value": context})
        )

    def advance(
        self, start: str | list[Any] | State, run: str, value: str | None = None
    ) -> Outcome:
        session = SQLiteSession(run, Path(self.params["dir"], "sessions.sqlite"))
        context = None if isinstance(start, RunState) else {"value": value}
        # Some checks take more steps in one turn than the default of 10.
        running = Runner.run(
            self.agent, start, context=context, session=self.wrap(session), max_turns=None
        )
        try:
            result = self.wait(running)
        finally:
            session.close()
        return self.save(run, result) or str(result.final_output)

    def wrap(self, session: Session) -> Session:
        return session

    def save(self, run: str, result: RunResult) -> Pending:
        if result.interruptions:
            self.state_file(run).write_text(result.to_state().to_string())
        else:
            self.state_file(run).unlink(missing_ok=True)
        return calls(result.interruptions)

    def state_file(self, run: str) -> Path:
        return Path(self.params["dir"], f"{quote(run, safe='')}.json")


if __name__ == "__main__":
    serve(App)
