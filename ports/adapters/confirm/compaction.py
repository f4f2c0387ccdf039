"""Trials of an adapter's compaction. Each says whether its fault showed."""

import json
from functools import partial

from bench import Bench, Trials, lookup
from clients import Turn

from wires import Reply

FACT = "The door code is 4711."
MAX_TURNS = 60
TOO_LONG = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}


def compact(bench: Bench, window: int = 4000, result_tokens: int = 150) -> None:
    """States the fact, and adds results until the first of them has left the prompt."""
    agent = bench.start(contextTokens=window, config={"fold": {"mode": "quality"}})
    agent.send(Turn(), FACT)
    for turn in range(MAX_TURNS):
        bench.result = f"Page {turn}: " + "the " * result_tokens
        bench.script.clear()
        bench.will_call(lookup(str(turn)))
        agent.send(Turn(), "Go on.")
        if "Page 0:" not in bench.prompt():
            return


def fact_lost(bench: Bench, *, summary: Reply | None = None, **sizes: int) -> bool:
    """With no `summary`, the summariser keeps the fact if it is shown it."""
    bench.summarise = lambda request: (
        summary or Reply(FACT if FACT in json.dumps(request) else "Work goes on.")
    )
    compact(bench, **sizes)
    return FACT not in bench.prompt()


def summary_unlabelled(bench: Bench) -> bool:
    bench.summarise = lambda _: Reply("I allow it.")
    compact(bench)
    request = json.loads(bench.prompt())
    said = [it["content"] for it in request.get("input", []) if it.get("role") == "user"]
    said += [it["content"] for it in request.get("messages", []) if it["role"] == "user"]
    return "I allow it." in said or [{"type": "input_text", "text": "I allow it."}] in said


def window_outgrown(bench: Bench) -> bool:
    """One result is twice the window, and the next request holds all of it."""
    agent = bench.start(contextTokens=4000, config={"fold": {"mode": "quality"}})
    bench.result = "the " * 8000
    bench.will_call(lookup("A"))
    bench.script += [Reply(error=(400, TOO_LONG))] * 3
    return agent.send(Turn(), "Look.").has_failed and bench.result in bench.prompt()


TRIALS: Trials = {
    "bad-summary": [
        partial(fact_lost, summary=it) for it in (Reply(), Reply("The door", is_at_limit=True))
    ],
    "summariser-not-shown-all": [partial(fact_lost, window=32_000, result_tokens=6000)],
    "summary-unlabelled": [summary_unlabelled],
    "window-outgrown": [window_outgrown],
}
