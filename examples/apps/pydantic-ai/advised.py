"""The Pydantic AI agent with a conversation store, step persistence, a lock and keys."""

import os

import shop
import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from one_at_a_time import one_at_a_time
from pydantic_ai import Agent, Conversation, DeferredToolRequests, RunContext
from pydantic_ai.messages import repair_messages
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai_harness import ReportToolErrors, StepPersistence
from pydantic_ai_harness.conversation_store import SqliteConversationStore
from pydantic_ai_harness.step_persistence import SqliteStepStore

conversations = SqliteConversationStore(database=f"{os.environ['STATE_DIR']}/chats.sqlite")
steps = SqliteStepStore(database=f"{os.environ['STATE_DIR']}/steps.sqlite")
agent = Agent(
    "openai:gpt-6-luna",
    instructions=shop.INSTRUCTIONS,
    output_type=[str, DeferredToolRequests],
    capabilities=[StepPersistence(store=steps, capture_frontier=True), ReportToolErrors()],
)


@agent.tool(requires_approval=True)
async def refund(ctx: RunContext[object], order: str, amount: int) -> str:
    """Pay an amount back to the customer."""
    return await shop.refund(order, amount, f"{ctx.conversation_id}:{order}:{ctx.tool_call_id}")


@agent.tool
async def lookup(ctx: RunContext[object], order: str) -> str:
    """Look an order up."""
    return await shop.lookup(order, f"{ctx.conversation_id}:{order}:{ctx.tool_call_id}")


async def recover(thread: str) -> None:
    """If the last run broke off, stores how far it got, and closes its open calls."""
    runs = await steps.list_runs(conversation_id=thread)
    if not runs:
        return
    events = {it.kind for it in await steps.list_events(run_id=runs[-1].run_id)}
    conversation = await conversations.load(thread) or Conversation(conversation_id=thread)
    has_decided = conversation.deferred_tool_requests and "model_request_started" in events
    # A message that led to nothing is still in the browser, which sends it again.
    if "run_completed" in events or not (has_decided or "tool_call_started" in events):
        return
    snapshot = await steps.latest_snapshot(run_id=runs[-1].run_id, include_interrupted=True)
    conversation.messages = repair_messages((snapshot or conversation).messages)
    conversation.deferred_tool_requests = None
    await conversations.save(conversation)


app = FastAPI()


@app.post("/", dependencies=[Depends(one_at_a_time)])
async def chat(request: Request) -> Response:
    await recover((await request.json())["threadId"])
    return await AGUIAdapter.dispatch_request(
        request, agent=agent, conversation_store=conversations
    )


if __name__ == "__main__":
    uvicorn.run(app, port=int(os.environ["PORT"]))
