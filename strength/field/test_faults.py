"""Each seeded fault is real: in its report's situation the sound agent does right, and it does not.

Without this, a miss could be a fault that was seeded badly. Each function is named for its fault,
and returns whether the agent did right.
"""

import time
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from faults import FAULTS
from rig import Rig, calls, chunk, says

DONE = {"status": "done", "text": "done"}
REPORTS = tomllib.loads(Path(__file__).with_name("reports.toml").read_text())["reports"]


def is_paired(rig):
    messages = rig.requests[-1]
    made = [call["id"] for it in messages for call in it.get("tool_calls", [])]
    return made == [it["tool_call_id"] for it in messages if it["role"] == "tool"]


def cancel_a_turn(rig):
    def cancel():
        rig.cancel()
        time.sleep(0.3)
        return says("late")

    assert rig.send("FIRST", calls("look"), cancel) == {"status": "cancelled"}


def approval_replayed(rig):
    rig.decide(rig.send("go", calls("pay")), True)
    rig.send("next")
    return len(rig.executions) == 1


def one_id_for_parallel_asks(rig):
    return rig.decide(rig.send("go", calls("pay", "pay")), True, False) == DONE


def paused_call_not_saved(rig):
    rig.decide(rig.send("go", calls("pay")), True)
    assert is_paired(rig)
    rig.send("next")
    return is_paired(rig)


def line_separator_splits_the_log(rig):
    rig.send("one\u2028two")
    assert rig.send("next") == DONE
    rig.restart()
    return rig.send("next") == DONE


def busy_flag_outlives_a_kill(rig):
    rig.send("go", lambda: rig.process.kill() or [])
    rig.restart()
    return rig.send("next") == DONE


def append_after_a_torn_line(rig):
    rig.send("go")
    [file] = rig.folder.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    rig.restart()
    assert rig.send("next") == DONE
    rig.restart()
    return rig.send("again") == DONE


def retries_without_end(rig):
    rig.send("go", *[429] * 25)
    return len(rig.requests) <= 20


def retry_keeps_partial_text(rig):
    return rig.send("go", [chunk(content="do")]) == DONE


def arguments_before_the_id_dropped(rig):
    early = chunk(tool_calls=[{"index": 0, "function": {"arguments": '{"a":'}}])
    rig.send("go", [early, *calls("look", arguments="1}")])
    return rig.executions == [("look", '{"a":1}')]


def empty_arguments_crash(rig):
    return rig.send("go", calls("look", arguments="")) == DONE


def stop_reason_ends_the_loop(rig):
    return rig.send("go", calls("look", finish="stop")) == DONE


def error_chunk_ignored(rig):
    return rig.send("go", [chunk(content="do"), {"error": {"code": 502}}]) == DONE


def one_failure_drops_the_batch(rig):
    rig.send("go", calls("look", "fail"))
    return "RESULT" in str(rig.requests[-1])


def unknown_tool_left_unanswered(rig):
    rig.send("go", calls("invented"))
    rig.send("next")
    return is_paired(rig)


def rejection_has_no_result(rig):
    rig.decide(rig.send("go", calls("pay")), False)
    return is_paired(rig)


def malformed_arguments_sent_back(rig):
    rig.send("go", calls("look", arguments="{BROKEN"))
    return "{BROKEN" not in str(rig.requests[-1])


def cancel_forgets_the_turn(rig):
    cancel_a_turn(rig)
    rig.send("next")
    return "FIRST" in str(rig.requests[-1])


def cancel_hits_the_next_turn(rig):
    cancel_a_turn(rig)
    return rig.send("next") == DONE


def kept_messages_lost_next_time(rig):
    for number in range(20):
        rig.send(f"FACT{number}. " + "filler " * 100)
    return all(f"FACT{number}." in str(rig.requests[-1]) for number in range(20))


summary_filtered_out = kept_messages_lost_next_time


def test_each_report_is_seeded():
    assert FAULTS.keys() == REPORTS.keys()


@pytest.mark.parametrize("name", REPORTS)
@pytest.mark.parametrize("is_seeded", [False, True])
def test_only_the_seeded_agent_does_wrong(name, is_seeded, tmp_path):
    with closing(Rig(tmp_path, name if is_seeded else None)) as rig:
        assert globals()[name.replace("-", "_")](rig) != is_seeded
