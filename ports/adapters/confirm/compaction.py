"""Trials of an adapter's compaction. Each says whether its fault showed."""

import json
from collections.abc import Callable
from functools import partial

from bench import Bench, lookup
from clients import Turn

from wires import Reply

FACT = "The door code is 4711."
MAX_TURNS = 60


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


TRIALS: dict[str, Callable[[Bench], bool]] = {
    "blank-summary": partial(fact_lost, summary=Reply()),
    "cut-summary": partial(fact_lost, summary=Reply("The door", is_at_limit=True)),
    "summariser-not-shown-all": partial(fact_lost, window=32_000, result_tokens=6000),
    "summary-unlabelled": summary_unlabelled,
}
