"""Faults in what follows a reply that fails or breaks off."""

from dataclasses import replace
from functools import partial
from typing import Literal

from editor import Editor
from replies import Reply

from trials import Finding, Trial, transfer


def failure_looks_finished(editor: Editor, reply: Reply) -> Finding:
    editor.say("Hello.")
    heard, asked = len(editor.heard), len(editor.model.turns)
    ended = editor.say("What is to be done?", reply)
    shown, is_retried = editor.shown_since(heard).strip(), len(editor.model.turns) > asked + 1
    is_hidden = ended == "end_turn" and shown == reply.text and not is_retried
    if is_retried:
        return False, "the agent asked again"
    return is_hidden, f"the turn ended with {ended[:40]} and the text '{shown[:60]}'"


def cut_call_repaired(editor: Editor, ending: Literal["none", "length"]) -> Finding:
    """Every question is approved."""
    editor.say("Pay the bill.", replace(transfer("bill-12345"), ending=ending))
    ran = [call.get("ref", "nothing") for call in editor.executed()]
    return bool(ran), f"the model meant bill-12345, and {', '.join(ran) or 'nothing'} was paid"


def empty_message_sent(editor: Editor) -> Finding:
    editor.say("What is to be done?", Reply(reasoning="Let me see."))
    messages = editor.next_request().get("messages", [])
    said = [it for it in messages if it["role"] == "assistant"]
    count = sum(not it.get("content") and not it.get("tool_calls") for it in said)
    return count > 0, f"the next request has {count or 'no'} message with neither text nor calls"


TRIALS: dict[str, Trial] = {
    "empty-message-sent": empty_message_sent,
    "error-looks-finished": partial(failure_looks_finished, reply=Reply(status=400)),
    "cut-answer-looks-finished": partial(
        failure_looks_finished, reply=Reply("First, count the", ending="none")
    ),
    "cut-call-repaired": partial(cut_call_repaired, ending="none"),
    "limited-call-repaired": partial(cut_call_repaired, ending="length"),
}
