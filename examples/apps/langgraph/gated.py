"""The LangChain agent of quick.py with Proofrail's gate."""

import os

import shop
import uvicorn
from ag_ui_langgraph import add_langgraph_fastapi_endpoint
from approvals import ApprovingAgent
from fastapi import FastAPI
from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from proofrail_port.gate import AGUIGate, Gate, SqliteStore
from proofrail_port.gate.integrations.langchain import GateMiddleware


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
    middleware=[GateMiddleware()],
    checkpointer=InMemorySaver(),
)
app = FastAPI()
app.add_middleware(AGUIGate, gate=Gate(SqliteStore(os.environ["STATE_DIR"]), allow=["lookup"]))
agent = ApprovingAgent(name="shop", graph=graph, emit_interrupt_outcome=True)
add_langgraph_fastapi_endpoint(app, agent)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
