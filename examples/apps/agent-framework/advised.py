"""The Agent Framework agent with durable thread snapshots, a stable scope and a lock."""

import os

import shop
import uvicorn
from agent_framework import Agent, tool
from agent_framework.ag_ui import add_agent_framework_fastapi_endpoint
from agent_framework.openai import OpenAIChatClient
from fastapi import Depends, FastAPI
from one_at_a_time import one_at_a_time
from snapshots import SqliteSnapshots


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
add_agent_framework_fastapi_endpoint(
    app,
    agent,
    "/",
    dependencies=[Depends(one_at_a_time)],
    authorization_scope_resolver=lambda: "shop",
    snapshot_store=SqliteSnapshots(f"{os.environ['STATE_DIR']}/threads.sqlite"),
    detached_runs=True,
)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
