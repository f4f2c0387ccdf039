"""Faults in what follows `session/cancel`."""

import json
import time

from editor import Editor, wait_for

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


TRIALS: dict[str, Trial] = {
    "cancelled-call-forgotten": cancelled_call_forgotten,
}
