"""Faults in what a person is asked to approve."""

import json
import re

from editor import Editor, Inconclusive

from trials import Finding, Trial, transfer


def other_number_shown(editor: Editor) -> Finding:
    """The account number is the first integer that a double cannot hold."""
    editor.say("Pay the bill.", transfer("bill", account=2**53 + 1))
    shown = set(re.findall(r"90071992547409\d\d", json.dumps(editor.heard)))
    ran = {str(call["account"]) for call in editor.executed()}
    if not shown or not ran:
        raise Inconclusive("the call was not shown, or did not run")
    return not ran <= shown, f"the editor was shown {sorted(shown)}, and {sorted(ran)} was paid"


TRIALS: dict[str, Trial] = {"other-number-shown": other_number_shown}
