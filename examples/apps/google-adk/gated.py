"""The Google ADK agent of advised.py with Proofrail's gate."""

import os

import shop
import uvicorn
from ag_ui_adk import ADKAgent, add_adk_fastapi_endpoint
from fastapi import FastAPI
from google.adk.agents import Agent
from google.adk.apps import App, ResumabilityConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from proofrail_port.gate import AGUIGate, Gate, SqliteStore
from proofrail_port.gate.integrations.google_adk import GatePlugin


def key(call: ToolContext) -> str:
    return f"{call.invocation_id}:{call.function_call_id}"


async def refund(order: str, amount: int, tool_context: ToolContext) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount, f"{order}:{key(tool_context)}")


async def lookup(order: str, tool_context: ToolContext) -> str:
    """Look an order up."""
    return await shop.lookup(order, f"{order}:{key(tool_context)}")


def report(tool: object, args: object, tool_context: object, error: Exception) -> dict[str, str]:
    return {"error": f"The tool raised {type(error).__name__}."}


agent = Agent(
    name="shop",
    model="gemini-3.5-flash",
    instruction=shop.INSTRUCTIONS,
    tools=[FunctionTool(refund, require_confirmation=True), lookup],
    on_tool_error_callback=report,
)
resumable = ResumabilityConfig(is_resumable=True)
served = ADKAgent.from_app(
    App(name="shop", root_agent=agent, resumability_config=resumable, plugins=[GatePlugin()]),
    user_id="customer",
    session_service=SqliteSessionService(f"{os.environ['STATE_DIR']}/sessions.sqlite"),
    use_thread_id_as_session_id=True,
    emit_interrupt_outcome=True,
)
app = FastAPI()
app.add_middleware(AGUIGate, gate=Gate(SqliteStore(os.environ["STATE_DIR"]), allow=["lookup"]))
add_adk_fastapi_endpoint(app, served)

if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
