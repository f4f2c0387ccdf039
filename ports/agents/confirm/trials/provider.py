"""Faults in what follows a reply that fails or breaks off."""

from functools import partial

from editor import Editor
from replies import Reply

from trials import Finding, Trial


def failure_looks_finished(editor: Editor, reply: Reply) -> Finding:
    editor.say("Hello.")
    heard, asked = len(editor.heard), len(editor.model.turns)
    ended = editor.say("What is to be done?", reply)
    shown, is_retried = editor.shown_since(heard).strip(), len(editor.model.turns) > asked + 1
    is_hidden = ended == "end_turn" and shown == reply.text and not is_retried
    if is_retried:
        return False, "the agent asked again"
    return is_hidden, f"the turn ended with {ended[:40]} and the text '{shown[:60]}'"


def empty_message_sent(editor: Editor, reply: Reply) -> Finding:
    editor.say("What is to be done?", reply)
    messages = editor.next_request().get("messages", [])
    said = [it for it in messages if it["role"] == "assistant"]
    count = sum(not it.get("content") and not it.get("tool_calls") for it in said)
    return count > 0, f"the next request has {count or 'no'} message with neither text nor calls"


TRIALS: dict[str, Trial] = {
    "empty-message-sent": partial(empty_message_sent, reply=Reply(reasoning="Let me see.")),
    "error-leaves-empty-message": partial(
        empty_message_sent, reply=Reply("First,", ending="error")
    ),
    "error-looks-finished": partial(failure_looks_finished, reply=Reply(status=400)),
    "cut-answer-looks-finished": partial(
        failure_looks_finished, reply=Reply("First, count the", ending="none")
    ),
}
