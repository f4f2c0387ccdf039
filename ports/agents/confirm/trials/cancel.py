"""Faults in what follows `session/cancel`."""

import json
import time

from editor import Editor, wait_for
from replies import Call, Json, Reply

from trials import Finding, Trial, transfer


def cancelled_call_forgotten(editor: Editor) -> Finding:
    turn = editor.prompt("Pay the bill.", transfer("gas-bill", seconds=3))
    editor.choose(editor.question(), "allow_once")
    wait_for("the tool to run", editor.executed)
    editor.cancel()
    editor.finish(turn)
    time.sleep(3)
    is_told = "gas-bill" in json.dumps(editor.next_request())
    return not is_told, f"the transfer ran, and the next request {'has' if is_told else 'lacks'} it"


def queued_call_runs_after_cancel(editor: Editor) -> Finding:
    """Two calls are approved as they are asked. The cancel comes while the first still runs."""
    calls = tuple(Call("transfer", {"ref": ref, "seconds": 8}) for ref in ("gas", "rent"))
    turn = editor.prompt("Pay the bills.", Reply(calls=calls))

    def approve_until_running() -> list[Json]:
        editor.answer_all()
        return editor.executed()

    wait_for("the tool to run", approve_until_running)
    for _ in range(20):
        editor.answer_all()
        time.sleep(0.1)
    begun = len(editor.executed())
    editor.cancel()
    editor.finish(turn, "reject_once")
    time.sleep(9)
    later = len(editor.executed()) - begun
    return later > 0, f"{begun} of 2 transfers began before the cancel, and {later} after it"


TRIALS: dict[str, Trial] = {
    "queued-call-runs-after-cancel": queued_call_runs_after_cancel,
    "cancelled-call-forgotten": cancelled_call_forgotten,
}
