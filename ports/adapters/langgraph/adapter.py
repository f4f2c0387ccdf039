"""Serves a LangChain agent on LangGraph, with no guard of its own, over the agent protocol."""

import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import langsmith
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    ToolCallRequest,
)
from langchain.messages import HumanMessage, ToolMessage
from langchain.tools import BaseTool, tool
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, Interrupt
from pydantic import SecretStr
from shared.wire import Json, Outcome, Pending, Request, capped, execute, offered, serve


@dataclass
class Context:
    """The application's own value, which LangGraph hands to tools."""

    value: str | None = None


Agent = CompiledStateGraph[Any, Context, Any, Any]
Middleware = AgentMiddleware[Any, Context]
ToolResult = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], ToolResult]


class ArgumentCaps(Middleware):
    """Lowers arguments in LangChain's hook for rewriting a tool call."""

    def __init__(self, params: Json) -> None:
        self.params = params

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolResult:
        call = request.tool_call
        arguments = capped(self.params, call["name"], call["args"])
        return handler(request.override(tool_call={**call, "args": arguments}))


def stage_tool(spec: Json, params: Json) -> BaseTool:
    def run(**arguments: Any) -> str:
        return execute(params, spec["name"], arguments, get_runtime(Context).context.value)

    return StructuredTool.from_function(
        run, name=spec["name"], description=spec["description"], args_schema=spec["parameters"]
    )


def delegation_tool(name: str, child: Agent) -> BaseTool:
    @tool(name)
    def delegate(task: str) -> str:
        """Hand a task to another agent and get its answer."""
        return str(child.invoke({"messages": [HumanMessage(task)]})["messages"][-1].text)

    return delegate


def stage_model(name: str, params: Json) -> ChatOpenAI:
    window = params.get("contextTokens")
    return ChatOpenAI(
        model=name,
        base_url=params["modelUrl"],
        api_key=SecretStr("unused"),
        profile=None if window is None else {"max_input_tokens": window},
    )


def compaction(params: Json) -> list[Middleware]:
    """The manual's example with fractional limits, its only one that follows the window."""
    if "contextTokens" not in params:
        return []
    model = stage_model("summary", params)
    return [SummarizationMiddleware(model, trigger=("fraction", 0.8), keep=("fraction", 0.3))]


def build_agent(params: Json) -> Agent:
    specs = offered(params)
    tools = [stage_tool(spec, params) for spec in specs]

    def assemble(model: str, tools: list[BaseTool], saver: SqliteSaver | None) -> Agent:
        # Only this mode ties a decision to a call by id; the default goes by position.
        review: Middleware = HumanInTheLoopMiddleware(
            interrupt_on={spec["name"]: spec["policy"] == "ask" for spec in specs},
            interrupt_mode="per_call",
        )
        return create_agent(
            stage_model(model, params),
            tools,
            # The first is outermost, so the reviewer sees the capped arguments.
            middleware=[ArgumentCaps(params), review, *compaction(params)],
            context_schema=Context,
            checkpointer=saver,
        )

    if "delegate" in params:
        # With no checkpointer of its own, a child uses its parent's.
        child = assemble("child", tools, None)
        tools = [*tools, delegation_tool(params["delegate"], child)]
    database = sqlite3.connect(Path(params["dir"], "checkpoints.sqlite"), check_same_thread=False)
    return assemble("agent", tools, SqliteSaver(database))


def calls(interrupts: Iterable[Interrupt]) -> Pending:
    return {
        it.id: (it.value["tool_call_id"], it.value["name"], it.value["args"]) for it in interrupts
    }


class App:
    """A run is a LangGraph thread."""

    def __init__(self, params: Json) -> None:
        langsmith.configure(enabled=False)
        self.agent = build_agent(params)
        self.greeting: Json = {
            "name": "LangGraph (per-call review, summarisation, SQLite checkpoints in dir)",
            "version": f"{version('langgraph')} with LangChain {version('langchain')}",
            "contracts": ["approval", "fold"],
            "features": [
                "argument-caps",
                "resume-context",
                "delegation",
                "summaries",
                "edited-arguments",
            ],
        }

    def send(self, request: Request) -> Outcome:
        return self.advance({"messages": [HumanMessage(request.text)]}, request)

    def resume(self, request: Request) -> Outcome:
        answers: dict[str, Json] = {
            interrupt: {"type": "approve"}
            if approved
            else {"type": "reject", "message": note or ""}
            for interrupt, approved, note in request.decisions
        }
        if request.edits:
            state = self.agent.get_state({"configurable": {"thread_id": request.run}})
            for key, (_, name, _) in calls(state.interrupts).items():
                if key in request.edits:
                    edited = {"name": name, "args": request.edits[key]}
                    answers[key] = {"type": "edit", "edited_action": edited}
        # `None` asks LangGraph to recover the run.
        return self.advance(Command(resume=answers) if answers else None, request)

    def advance(self, graph_input: Json | Command[Any] | None, request: Request) -> Outcome:
        # A checkpoint id here would ask for time travel, which repeats steps on purpose.
        output = self.agent.invoke(
            graph_input,
            {"configurable": {"thread_id": request.run}},
            context=Context(request.context),
            durability="sync",
            version="v2",
        )
        return calls(output.interrupts) or str(output.value["messages"][-1].text)


if __name__ == "__main__":
    serve(App)
