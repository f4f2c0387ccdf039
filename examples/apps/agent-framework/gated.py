"""The Agent Framework agent of quick.py with Proofrail's gate."""

import os

import shop
import uvicorn
from agent_framework import Agent, tool
from agent_framework.ag_ui import add_agent_framework_fastapi_endpoint
from agent_framework.openai import OpenAIChatClient
from fastapi import FastAPI
from proofrail_port.gate import AGUIGate, Gate, SqliteStore
from proofrail_port.gate.integrations.agent_framework import add_gate


@tool(approval_mode="always_require")
async def refund(order: str, amount: int) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount)


@tool
async def lookup(order: str) -> str:
    """Look an order up."""
    return await shop.lookup(order)


agent = Agent(OpenAIChatClient(model="gpt-6-luna"), shop.INSTRUCTIONS, tools=[refund, lookup])
app = FastAPI()
app.add_middleware(AGUIGate, gate=Gate(SqliteStore(os.environ["STATE_DIR"]), allow=["lookup"]))
add_agent_framework_fastapi_endpoint(app, add_gate(agent), "/", single_user=True)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
