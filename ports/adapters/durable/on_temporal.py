"""Serves a Pydantic AI agent on Temporal. `PROOFRAIL_TEMPORAL` is the address of the server."""

import asyncio
import os
from datetime import timedelta
from threading import Thread

from dialogue import Dialogue, Shop, build_agent, deployment, greeting, outcome_of
from pydantic_ai.durable_exec.temporal import AgentPlugin, PydanticAIPlugin, TemporalDurability
from shared.wire import Json, Outcome, Request, execute, serve
from temporalio import workflow
from temporalio.client import Client, WithStartWorkflowOperation
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from temporalio.workflow import ActivityConfig

# A tool that is not safe to repeat gets one attempt. A heartbeat shows that its worker has died.
TOOLS = ActivityConfig(
    start_to_close_timeout=timedelta(minutes=2),
    heartbeat_timeout=timedelta(seconds=30),
    retry_policy=RetryPolicy(maximum_attempts=1),
)
MODEL = TOOLS | ActivityConfig(retry_policy=RetryPolicy(maximum_attempts=3))


@workflow.defn
class Conversation:
    """A run. Each request is an update."""

    agent: Shop

    def __init__(self) -> None:
        self.dialogue = Dialogue(self.agent, workflow.info().workflow_id)
        self.turn = asyncio.Lock()

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)

    @workflow.update
    async def answer(self, request: Request) -> Json:
        async with self.turn:
            return await self.dialogue.answer(request)


class App:
    """The process is both the client and a worker."""

    def __init__(self, params: Json) -> None:
        async def act(name: str, arguments: Json, key: str) -> str:
            return await asyncio.to_thread(execute, params, name, arguments, key=key)

        durability = TemporalDurability[object](activity_config=TOOLS, model_activity_config=MODEL)
        Conversation.agent = build_agent(params, act, durability)
        self.greeting = greeting("Temporal (one attempt at each tool)", "temporalio")
        self.queue, self.loop = deployment(params), asyncio.new_event_loop()
        self.client = self.loop.run_until_complete(self.start_worker())
        Thread(target=self.loop.run_forever, daemon=True).start()

    async def start_worker(self) -> Client:
        address = os.environ["PROOFRAIL_TEMPORAL"]
        runtime = Runtime(telemetry=TelemetryConfig(logging=None))  # It logs to standard output.
        client = await Client.connect(address, plugins=[PydanticAIPlugin()], runtime=runtime)
        worker = Worker(
            client,
            task_queue=self.queue,
            workflows=[Conversation],
            plugins=[AgentPlugin(Conversation.agent)],
            # The agent is built from `initialize`, so the sandbox could not import it.
            workflow_runner=UnsandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            debug_mode=True,  # On a busy machine, a slow step is no deadlock.
        )
        self.working = asyncio.create_task(worker.run())
        return client

    def send(self, request: Request) -> Outcome:
        start = WithStartWorkflowOperation(
            Conversation.run,
            id=f"{self.queue}:{request.run}",
            task_queue=self.queue,
            task_timeout=timedelta(seconds=30),
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        update = self.client.execute_update_with_start_workflow(
            Conversation.answer, request, start_workflow_operation=start, id=request.message_id
        )
        return outcome_of(asyncio.run_coroutine_threadsafe(update, self.loop).result())

    resume = send


if __name__ == "__main__":
    serve(App)
    os._exit(0)  # The worker polls for further tasks.
