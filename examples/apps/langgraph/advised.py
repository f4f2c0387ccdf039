"""The LangChain agent with durable checkpoints, idempotency keys and tool errors as results."""

import asyncio
import os
from typing import Any

import shop
import uvicorn
from ag_ui_langgraph import add_langgraph_fastapi_endpoint
from approvals import ApprovingAgent
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolErrorMiddleware,
)
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


def key(runtime: ToolRuntime[Any]) -> str:
    """The same whenever LangGraph runs this task again."""
    settings = runtime.config["configurable"]
    return f"{settings['thread_id']}:{settings['checkpoint_ns']}"


@tool
async def refund(order: str, amount: int, runtime: ToolRuntime[Any]) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount, key(runtime))


@tool
async def lookup(order: str, runtime: ToolRuntime[Any]) -> str:
    """Look an order up."""
    return await shop.lookup(order, key(runtime))


class DurableAgent(ApprovingAgent):
    def get_stream_kwargs(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """Each checkpoint is written before the next step starts."""
        return {**super().get_stream_kwargs(*arguments, **options), "durability": "sync"}


middleware: list[AgentMiddleware[Any, Any]] = [
    HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call"),
    ToolErrorMiddleware(lambda error, _: f"The tool raised {type(error).__name__}."),
]


async def main() -> None:
    database = f"{os.environ['STATE_DIR']}/checkpoints.sqlite"
    async with AsyncSqliteSaver.from_conn_string(database) as checkpointer:
        graph = create_agent(
            "openai:gpt-6-luna",
            [refund, lookup],
            system_prompt=shop.INSTRUCTIONS,
            middleware=middleware,
            checkpointer=checkpointer,
        )
        app = FastAPI()
        agent = DurableAgent(name="shop", graph=graph, emit_interrupt_outcome=True)
        add_langgraph_fastapi_endpoint(app, agent)
        await uvicorn.Server(uvicorn.Config(app, port=int(os.environ["PORT"]))).serve()


if __name__ == "__main__":
    asyncio.run(main())
