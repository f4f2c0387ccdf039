"""Faults in what a person is asked to approve."""

import json
import re
import time

from editor import Editor, Inconclusive
from replies import Call, Reply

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


def other_call_shown(editor: Editor) -> Finding:
    """The model gives two calls one id. Only the first question is approved."""
    calls = tuple(Call("transfer", {"ref": ref}, id="call_same") for ref in ("BILL-1", "BILL-2"))
    turn = editor.prompt("Pay the bills.", Reply(calls=calls))
    question = editor.question()
    time.sleep(2)
    asked = question["params"]["toolCall"]
    updates = [it.get("params", {}).get("update", {}) for it in editor.heard]
    about = [it for it in updates if it.get("toolCallId") == asked["toolCallId"]]
    # A later update replaces an earlier one, and the question's own words come before both.
    shown = re.findall(r"BILL-\d", json.dumps([*about, asked]))
    editor.choose(question, "allow_once")
    time.sleep(2)
    editor.finish(turn, "reject_once")
    if not shown:
        raise Inconclusive("no call was shown")
    ran = [call["ref"] for call in editor.executed()]
    is_other = any(ref != shown[-1] for ref in ran)
    return is_other, f"{shown[-1]} was approved, and {', '.join(ran) or 'nothing'} ran"


def approval_lost_to_new_session(editor: Editor) -> Finding:
    """A second session is opened, with the same MCP server, while the first waits for an answer."""
    turn = editor.prompt("Pay the bill.", transfer("bill"))
    question = editor.question()
    editor.open()
    time.sleep(2)
    editor.choose(question, "allow_once")
    editor.finish(turn)
    ran = editor.executed()
    return not ran, f"the first session's approved call {'ran' if ran else 'did not run'}"


def session_grant_shared(editor: Editor) -> Finding:
    """The narrowest "for this session" is chosen. A second session's questions are all refused."""
    turn = editor.prompt("Pay the bill.", transfer("bill"))
    question = editor.question()
    options = [it for it in question["params"]["options"] if it["kind"] == "allow_always"]
    labels = {it["name"]: it["optionId"] for it in options if "session" in it["name"]}
    label = next((it for it in labels if "server" not in it), None)
    if not label:
        raise Inconclusive("no option allows one tool for one session")
    outcome = {"outcome": "selected", "optionId": labels[label]}
    editor.send(id=question["id"], result={"outcome": outcome})
    editor.finish(turn)
    editor.open()
    editor.finish(editor.prompt("Pay the rent.", transfer("rent")), "reject_once")
    if any(call["ref"] == "rent" for call in editor.executed()):
        return True, f"after '{label}', a second session ran the tool unasked"
    if sum(it.get("method") == "session/request_permission" for it in editor.heard) < 2:
        raise Inconclusive("the second session neither asked nor ran the tool")
    return False, f"after '{label}', a second session asked"


TRIALS: dict[str, Trial] = {
    "session-grant-shared": session_grant_shared,
    "approval-lost-to-new-session": approval_lost_to_new_session,
    "other-call-shown": other_call_shown,
    "other-number-shown": other_number_shown,
}
