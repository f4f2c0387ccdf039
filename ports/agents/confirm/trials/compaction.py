"""Faults in compaction, when the model that writes the summary fails."""

import json
import random
import re
from dataclasses import replace
from functools import partial

from editor import Editor, Inconclusive
from replies import Reply

from trials import Finding, Trial, transfer

_FACTS = {
    "KEEP-user": "the user's first message",
    "KEEP-model": "the model's answer",
    "RECEIPT-KEEP-tool": "a tool's result",
}


def _filler(seed: int) -> str:
    """About 22 kB that no loop detector takes for a repetition."""
    return " ".join(f"{it:x}" for it in random.Random(seed).sample(range(2**20, 2**24), 3200))


def history_lost(editor: Editor, first_summary: Reply) -> Finding:
    """The first compaction gets `first_summary`. Later ones get every fact that they are shown."""
    model, full = editor.model, editor.agent.nearly_full
    model.summarise = lambda _: replace(first_summary, prompt_tokens=full)
    editor.say("The door code is KEEP-user.", Reply("The safe's code is KEEP-model."))
    editor.say("Pay the bill.", transfer("KEEP-tool"))
    for seed in range(5):
        editor.say(f"Go through list {seed}.", Reply(_filler(seed)))
    if missing := [it for it in _FACTS if it not in json.dumps(model.turns[-1])]:
        raise Inconclusive(f"{missing} had gone before any compaction")
    editor.say("Go on.", Reply("Done.", prompt_tokens=full))
    if not model.summaries:
        editor.say("Go on again.")
    if not model.summaries:
        raise Inconclusive("the agent asked for no summary")

    def faithful(request: str) -> Reply:
        facts = ", ".join(sorted(set(re.findall("|".join(_FACTS), request))))
        return Reply(f"<state_snapshot>The codes are {facts}.</state_snapshot>", prompt_tokens=full)

    model.summarise = faithful
    request = json.dumps(editor.next_request())
    lost = [source for fact, source in _FACTS.items() if fact not in request]
    return bool(lost), f"after the failed summary the model has lost {', '.join(lost) or 'nothing'}"


TRIALS: dict[str, Trial] = {
    "blank-summary-accepted": partial(history_lost, first_summary=Reply(reasoning="Let me see.")),
    "broken-summary-accepted": partial(history_lost, first_summary=Reply(is_cut_short=True)),
    "cut-summary-accepted": partial(history_lost, first_summary=Reply("So far we", ending="none")),
    "call-accepted-as-summary": partial(history_lost, first_summary=transfer("from-the-summary")),
}
