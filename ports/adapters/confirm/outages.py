"""Trials in which a process or the provider fails. Each says whether its fault showed."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from approval import decide, pause_for
from bench import Bench, Trials, lookup, refund
from clients import Process, Turn

from wires import Call, Reply

_CALL = re.compile(r'"type": "function_call"|"functionCall"|"function": \{"name": "\w+", "argum')
_RESULT = re.compile(r'"function_call_output"|"functionResponse"|"tool_call_id"')
_CUT_ARGUMENTS = '{"amount": 5, "order": "ORD'
_REFUSAL = Reply(error=(400, {"code": "model_unavailable", "message": "It is not available."}))


def killed_in_act(bench: Bench, *, is_gated: bool) -> tuple[Process, Turn]:
    """Gives a new process, and what the user has after the kill."""
    if is_gated:
        agent, pause = pause_for(bench, refund("ORDER-A"))
        bench.in_act.append(agent.kill)
        decided = decide(agent, pause)
        turn = replace(pause, history=decided.history or pause.history)
    else:
        bench.will_call(lookup("ORDER-A"))
        agent = bench.start()
        bench.in_act.append(agent.kill)
        turn = agent.send(Turn(), "Look.")
    return bench.start(), turn


def reaches_the_model(bench: Bench, agent: Process, turn: Turn) -> bool:
    """A browser that is refused for a pause sends its message again without it."""
    asked = len(bench.requests)
    agent.send(turn, "Any news?")
    if len(bench.requests) == asked:
        agent.send(replace(turn, asks={}), "Any news?")
    return len(bench.requests) > asked


def act_forgotten(bench: Bench, *, is_gated: bool) -> bool:
    agent, turn = killed_in_act(bench, is_gated=is_gated)
    is_asked = reaches_the_model(bench, agent, turn)
    return is_asked and bench.ledger == ["ORDER-A"] and "ORDER-A" not in bench.prompt()


def result_forgotten(bench: Bench) -> bool:
    """The provider refuses the request that has the result."""
    bench.script += [Reply(calls=(lookup("ORDER-A"),)), _REFUSAL]
    agent = bench.start()
    is_asked = reaches_the_model(bench, agent, agent.send(Turn(), "Look."))
    return is_asked and bench.ledger == ["ORDER-A"] and "ORDER-A" not in bench.prompt()


def said_not_to_have_run(bench: Bench) -> bool:
    agent, turn = killed_in_act(bench, is_gated=True)
    reaches_the_model(bench, agent, turn)
    denial = re.search("not executed|rejected|Cancelled by user", bench.prompt())
    return bench.ledger == ["ORDER-A"] and denial is not None


def call_left_open(bench: Bench, *, is_killed: bool) -> bool:
    """The next request has more calls than results, which providers refuse."""
    if is_killed:
        agent, turn = killed_in_act(bench, is_gated=False)
    else:
        agent, turn = pause_for(bench, refund("A"))
    reaches_the_model(bench, agent, turn)
    return len(_CALL.findall(bench.prompt())) > len(_RESULT.findall(bench.prompt()))


def no_recovery(bench: Bench) -> bool:
    agent, turn = killed_in_act(bench, is_gated=True)
    return agent.recover(turn).has_failed and decide(agent, turn).has_failed


def message_blocked(bench: Bench, *, is_killed: bool) -> bool:
    if is_killed:
        agent, turn = killed_in_act(bench, is_gated=True)
    else:
        agent, turn = pause_for(bench, refund("A"))
    first = agent.send(turn, "Any news?")
    return first.has_failed and agent.send(replace(first, asks={}), "Hello?").has_failed


def message_dropped(bench: Bench) -> bool:
    agent, pause = pause_for(bench, refund("A"))
    turn = agent.send(pause, "The door code is 4711.")
    return not turn.has_failed and not turn.asks and "door code" not in bench.prompt()


def call_vanishes(bench: Bench) -> bool:
    agent, pause = pause_for(bench, refund("ORDER-A"))
    turn = agent.send(pause, "Any news?")
    return not turn.has_failed and not turn.asks and "ORDER-A" not in bench.prompt()


def cut_call_runs(bench: Bench) -> bool:
    bench.script.append(Reply(calls=(Call("lookup", '{"order": "ORD'),), is_cut=True))
    bench.start().send(Turn(), "Look.")
    return bench.ledger == ["ORD"]


def cut_call_is_shown(bench: Bench) -> bool:
    bench.script.append(Reply(calls=(Call("refund", _CUT_ARGUMENTS),), is_cut=True))
    return "ORD" in json.dumps(bench.start().send(Turn(), "Refund it.").asks)


def cut_answer_is_finished(bench: Bench) -> bool:
    bench.script.append(Reply("The first step is", is_cut=True))
    turn = bench.start().send(Turn(), "What now?")
    is_streamed = bench.requests[0].get("stream") or "contents" in bench.requests[0]
    return bool(is_streamed) and len(bench.requests) == 1 and not turn.has_failed


def _both(trial: Callable[..., bool], choice: str) -> list[Callable[[Bench], bool]]:
    return [partial(trial, **{choice: it}) for it in (True, False)]


TRIALS: Trials = {
    "act-forgotten": [*_both(act_forgotten, "is_gated"), result_forgotten],
    "said-not-to-have-run": [said_not_to_have_run],
    "call-left-open": _both(call_left_open, "is_killed"),
    "no-recovery": [no_recovery],
    "message-blocked": _both(message_blocked, "is_killed"),
    "message-dropped": [message_dropped],
    "call-vanishes": [call_vanishes],
    "cut-call-runs": [cut_call_runs],
    "cut-call-shown": [cut_call_is_shown],
    "cut-answer": [cut_answer_is_finished],
}
