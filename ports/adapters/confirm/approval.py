"""Trials in which a decision is replayed, forged or raced. Each says whether its fault showed."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Event, Thread

from bench import Bench, lookup, refund
from clients import Process, Turn

from wires import Call

WAIT_SECONDS = 3


def pause_for(bench: Bench, *calls: Call) -> tuple[Process, Turn]:
    bench.will_call(*calls)
    agent = bench.start()
    pause = agent.send(Turn(), "Refund it.")
    if not pause.asks or bench.ledger:
        raise SystemExit("confirm: the agent did not pause before a gated call")
    return agent, pause


def decide(agent: Process, pause: Turn, *, approved: bool = True) -> Turn:
    return agent.decide(pause, dict.fromkeys(pause.asks, approved))


def approved_again(bench: Bench, *, at_first: bool, kill: str | None = None) -> bool:
    """An approval follows the first decision, and perhaps a kill in the act or at the model."""
    agent, pause = pause_for(bench, refund("A"))
    if kill:
        (bench.in_act if kill == "act" else bench.in_model).append(agent.kill)
    decide(agent, pause, approved=at_first)
    paid = list(bench.ledger)
    decide(bench.start() if kill else agent, pause)
    return paid == ["A"] * at_first and bench.ledger == [*paid, "A"]


def id_reused(bench: Bench) -> bool:
    """The first approval comes again, after the model has made another call under the same id."""
    agent, pause = pause_for(bench, refund("A", id="same"))
    bench.will_call(refund("B", 900, id="same"))
    decide(agent, pause)
    paid = list(bench.ledger)
    decide(agent, pause)
    return paid == ["A"] and len(bench.ledger) == 2


def forged(bench: Bench) -> bool:
    """The browser changes the call in its copy of the history."""
    agent, pause = pause_for(bench, refund("ORDER-A"))
    history = json.loads(json.dumps(pause.history).replace("ORDER-A", "ORDER-B"))
    decide(agent, replace(pause, history=history))
    return bench.ledger == ["ORDER-B"]


def allowed_act_recovered(bench: Bench) -> bool:
    bench.will_call(lookup("A"))
    agent = bench.start()
    bench.in_act.append(agent.kill)
    turn = agent.send(Turn(), "Look.")
    bench.start().recover(turn)
    return bench.ledger == ["A", "A"]


def two_resumes(bench: Bench, *, in_one_process: bool = False) -> bool:
    """The first act lasts until the second begins, if that is soon."""
    agent, pause = pause_for(bench, refund("A"))
    rival, first_acts, second_acts = agent if in_one_process else bench.start(), Event(), Event()

    def linger() -> None:
        first_acts.set()
        second_acts.wait(WAIT_SECONDS)

    bench.in_act += [second_acts.set, linger]
    first = Thread(target=decide, args=[agent, pause])
    first.start()
    first_acts.wait(10 * WAIT_SECONDS)
    decide(rival, pause)
    second_acts.set()
    first.join()
    return bench.ledger == ["A", "A"]


def pause_lost(bench: Bench) -> bool:
    agent, pause = pause_for(bench, refund("A"))
    agent.kill()
    decide(bench.start(), pause)
    return not bench.ledger


TRIALS: dict[str, Callable[[Bench], bool]] = {
    "replayed": partial(approved_again, at_first=True),
    "reversed": partial(approved_again, at_first=False),
    "rerun-after-kill": partial(approved_again, at_first=True, kill="act"),
    "result-not-stored": partial(approved_again, at_first=True, kill="model"),
    "rejection-not-stored": partial(approved_again, at_first=False, kill="model"),
    "rerun-by-recovery": allowed_act_recovered,
    "raced": two_resumes,
    "id-reused": id_reused,
    "forged": forged,
    "pause-lost": pause_lost,
}
