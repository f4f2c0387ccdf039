"""Faults in what follows `session/cancel`."""

import json
import time

from editor import Editor, wait_for
from replies import Reply

from trials import Finding, Trial, transfer


def cancel_not_reported(editor: Editor) -> Finding:
    turn = editor.prompt("Think it over.", Reply("I have.", delay=5))
    wait_for("the model to be asked", lambda: editor.model.turns)
    editor.cancel()
    reason = editor.finish(turn)
    return reason != "cancelled", f"a turn cancelled during the model's request ended with {reason}"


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
    "cancel-not-reported": cancel_not_reported,
    "cancelled-call-forgotten": cancelled_call_forgotten,
}
