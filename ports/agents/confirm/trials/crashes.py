"""Faults in what follows the death of the agent, or of a tool's server."""

import json
import time
from functools import partial

from editor import Editor, Inconclusive, wait_for

from trials import Finding, Trial, transfer


def killed_call_forgotten(editor: Editor, is_sudden: bool) -> Finding:
    """A sudden kill comes from the bank, as it takes the call. The other comes a second later."""
    editor.say("Hello.")
    time.sleep(1)
    call = transfer("gas-bill", then="power-cut") if is_sudden else transfer("gas-bill", seconds=60)
    editor.prompt("Pay the bill.", call)
    editor.choose(editor.question(), "allow_once")
    wait_for("the tool to run", editor.executed)
    time.sleep(1)
    editor.kill()
    editor.reload()
    is_told = "gas-bill" in json.dumps(editor.next_request())
    seen = f"the transfer ran, and after a restart the request {'has' if is_told else 'lacks'} it"
    return not is_told, seen


def dropped_call_repeated(editor: Editor) -> Finding:
    """The bank's process dies after it has made the transfer. One question is approved."""
    turn = editor.prompt("Pay the bill.", transfer("gas-bill", then="crash"))
    editor.choose(editor.question(), "allow_once")
    editor.finish(turn, "reject_once")
    count = len(editor.executed())
    if not count:
        raise Inconclusive("the call did not run")
    return count > 1, f"one approval made {count} transfer{'s' * (count > 1)}"


TRIALS: dict[str, Trial] = {
    "killed-call-forgotten": partial(killed_call_forgotten, is_sudden=False),
    "suddenly-killed-call-forgotten": partial(killed_call_forgotten, is_sudden=True),
    "dropped-call-repeated": dropped_call_repeated,
}
