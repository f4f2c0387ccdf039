"""A Google ADK agent with tool confirmation, as in the README of its AG-UI middleware."""

import os

import shop
import uvicorn
from ag_ui_adk import ADKAgent, add_adk_fastapi_endpoint
from fastapi import FastAPI
from google.adk.agents import Agent
from google.adk.apps import App, ResumabilityConfig
from google.adk.tools.function_tool import FunctionTool


async def refund(order: str, amount: int) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount)


async def lookup(order: str) -> str:
    """Look an order up."""
    return await shop.lookup(order)


agent = Agent(
    name="shop",
    model="gemini-3.5-flash",
    instruction=shop.INSTRUCTIONS,
    tools=[FunctionTool(refund, require_confirmation=True), lookup],
)
resumable = ResumabilityConfig(is_resumable=True)
served = ADKAgent.from_app(
    App(name="shop", root_agent=agent, resumability_config=resumable),
    user_id="customer",
    emit_interrupt_outcome=True,
)
app = FastAPI()
add_adk_fastapi_endpoint(app, served)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
