"""The Pydantic AI adapter with Proofrail's gate."""

from functools import partial
from typing import Any

from adapter import App, Context, calls
from proofrail_port.gate import Gate
from pydantic_ai import ToolCallPart
from pydantic_ai.capabilities import Hooks, WrapToolExecuteHandler
from pydantic_core import to_jsonable_python
from shared.gated import Gated
from shared.wire import Json, Pending, serve


class GatedApp(App):
    def __init__(self, params: Json, gate: Gate) -> None:
        async def gated(
            ctx: Context,
            *,
            call: ToolCallPart,
            args: Json,
            handler: WrapToolExecuteHandler,
            **_: Any,
        ) -> str:
            # The form in which Pydantic AI shows and saves typed arguments.
            shown = to_jsonable_python(args, serialize_unknown=True, bytes_mode="base64")
            act = (call.tool_call_id, call.tool_name, shown)
            return await gate.act_async(act, lambda: handler(args))

        super().__init__(params, [Hooks(tool_execute=gated)])

    def pending(self, run: str) -> Pending:
        return calls(self.load(run))


if __name__ == "__main__":
    serve(partial(Gated, GatedApp))
