"""Faults in what a person is asked to approve."""

import json
import re
import time

from editor import Editor, Inconclusive

from trials import Finding, Trial, transfer


def other_number_shown(editor: Editor) -> Finding:
    """The account number is the first integer that a double cannot hold."""
    turn = editor.prompt("Pay the bill.", transfer("bill", account=2**53 + 1))
    question = editor.question()
    time.sleep(2)  # The arguments may follow the question. What follows the answer is too late.
    shown = set(re.findall(r"90071992547409\d\d", json.dumps(editor.heard)))
    editor.choose(question, "allow_once")
    editor.finish(turn)
    ran = {str(call["account"]) for call in editor.executed()}
    if not shown or not ran:
        raise Inconclusive("the call was not shown, or did not run")
    return not ran <= shown, f"{', '.join(sorted(shown))} was approved, and {min(ran)} was used"


TRIALS: dict[str, Trial] = {"other-number-shown": other_number_shown}
