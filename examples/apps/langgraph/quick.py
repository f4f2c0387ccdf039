"""A LangChain agent as in its page on human-in-the-loop, served over AG-UI."""

import os

import shop
import uvicorn
from ag_ui_langgraph import add_langgraph_fastapi_endpoint
from approvals import ApprovingAgent
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver


@tool
async def refund(order: str, amount: int) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount)


@tool
async def lookup(order: str) -> str:
    """Look an order up."""
    return await shop.lookup(order)


graph = create_agent(
    "openai:gpt-6-luna",
    [refund, lookup],
    system_prompt=shop.INSTRUCTIONS,
    middleware=[HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")],
    checkpointer=InMemorySaver(),
)
app = FastAPI()
agent = ApprovingAgent(name="shop", graph=graph, emit_interrupt_outcome=True)
add_langgraph_fastapi_endpoint(app, agent)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
