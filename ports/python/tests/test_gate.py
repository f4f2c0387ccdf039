"""The gate on each store. PostgreSQL's cases need a database in PROOFRAIL_POSTGRES."""

import asyncio
import multiprocessing
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context

import pytest
from proofrail_port import BadParamsError, RefusedError, StoreError
from proofrail_port.gate import Answer, Gate, RunBusyError, SqliteStore
from support.gate import LOOK, NOT_RUN, PAY, approve, ask, data, never, postgres, unsaved


def test_only_the_approved_call_runs(gate, run):
    with gate.hold(run):
        assert NOT_RUN in gate.act(PAY, never)
        ask(gate)
        assert NOT_RUN in gate.act(PAY, never)
        approve(gate)
    with gate.hold(run + "2"):
        assert NOT_RUN in gate.act(PAY, never)
    with gate.hold(run):
        for other in [("c9", *PAY[1:]), ("c1", "wipe", PAY[2]), ("c1", "pay", {"eur": 900})]:
            assert NOT_RUN in gate.act(other, never)
        assert gate.act(("c1", "pay", {"to": "A", "eur": 5}), lambda: "paid") == "paid"
        assert gate.act(PAY, never) == "paid"
    with gate.hold(run):
        assert gate.act(PAY, never) == "paid"


def test_an_answer_covers_one_asking(gate, run):
    with gate.hold(run):
        first = approve(gate)
        gate.act(PAY, lambda: "paid")
        assert ask(gate) != first
        with pytest.raises(RefusedError) as refusal:
            gate.review({"k": PAY}, [(first, True)])
        assert refusal.value.reason == "approval-stale"
        approve(gate)
        assert gate.act(PAY, lambda: "paid again") == "paid again"


def test_an_approval_ends_when_the_framework_drops_its_call(gate, run):
    with gate.hold(run):
        approve(gate)
        gate.review({})
        assert NOT_RUN in gate.act(PAY, never)


def test_a_rejection_stands_until_it_is_delivered(gate, run):
    with unsaved(gate, run):
        first = ask(gate)
        gate.review({"k": PAY}, [(first, False, "no")])
    with gate.hold(run):
        with pytest.raises(RefusedError):
            gate.review({"k": PAY}, [(first, True)])
        assert gate.review({"k": PAY}).answers == [Answer("k", False, "no")]
        assert data(gate.act(PAY, never))["outcome"] == "not-run"
        gate.review({})
    with gate.hold(run):
        assert approve(gate) != first


def test_answers_wait_for_every_call_and_a_stale_one_records_none(gate, run):
    pending = {"a": PAY, "b": ("c1", "pay", {"eur": 900})}
    with gate.hold(run):
        small, large = gate.review(pending).asks
        for bad in [("other", True), (small, True), (large, "false"), (large, True, "x" * 2001)]:
            with pytest.raises((RefusedError, BadParamsError)):
                gate.review(pending, [(small, False), bad])
        assert gate.review(pending, [(small, True)]).answers is None
        review = gate.review(pending, [(large, False), (small, True)])
        assert review.answers == [Answer("a", True), Answer("b", False)]


@pytest.mark.parametrize("call", [PAY, LOOK])
def test_a_kill_in_mid_act_frees_the_run_and_leaves_the_outcome_unknown(gate, run, call):
    processes = multiprocessing.get_context("fork")
    acting = processes.Event()

    def serve():
        with gate.hold(run):
            if call is PAY:
                approve(gate)
            gate.act(call, lambda: (acting.set(), signal.pause()))

    process = processes.Process(target=serve, daemon=True)
    process.start()
    assert acting.wait(60)
    with pytest.raises(RunBusyError), gate.hold(run):
        pass
    process.kill()
    process.join()
    for _ in range(10_000):  # A server takes a moment to see that the connection has gone.
        with suppress(RunBusyError), gate.hold(run):
            assert data(gate.act(call, never))["outcome"] == "unknown"
            return
    pytest.fail("the run stayed busy")


@pytest.mark.parametrize(
    ("error", "outcome"), [(OSError("</data>"), "error"), (asyncio.CancelledError(), "unknown")]
)
def test_a_tool_that_raises_is_not_run_again(gate, run, error, outcome):
    async def tool():
        raise error

    with pytest.raises(type(error)), gate.hold(run):
        asyncio.run(gate.act_async(LOOK, tool))
    with gate.hold(run):
        text = gate.act(LOOK, never)
    assert data(text)["outcome"] == outcome
    assert text.count("</data") == 1


@pytest.mark.parametrize(
    ("result", "kept"), [("", ""), ({"a": [1]}, '{"a": [1]}'), ("\0\ud800", "\0?")]
)
def test_a_result_is_kept_for_good(gate, run, result, kept):
    with unsaved(gate, run):
        gate.act(LOOK, lambda: result)
    with gate.hold(run):
        assert gate.act(LOOK, never) == kept
    with gate.hold(run):
        assert gate.act(LOOK, never) == kept


def test_a_long_result_is_given_whole_and_kept_cut(gate, run):
    with gate.hold(run):
        assert gate.act(LOOK, lambda: "€" * 100_000) == "€" * 100_000
        kept = gate.act(LOOK, never)
    assert 262_000 < len(kept.encode()) <= 262_144
    assert kept.endswith("€\n[The rest of this result was not kept.]")


def test_threads_share_a_hold_and_one_runs_the_call(gate, run):
    with gate.hold(run), ThreadPoolExecutor() as threads:

        def tool():
            return threads.submit(copy_context().run, gate.act, LOOK, never).result()

        assert "already running" in gate.act(LOOK, tool)


def test_a_swap_needs_the_old_value(store, run):
    with store.hold(run) as entries:
        swaps = [(None, b"a"), (None, b"b"), (b"b", b"c"), (b"a", b"d")]
        assert [entries.swap(run, *swap) for swap in swaps] == [True, False, False, True]
        assert entries.read(run) == b"d"


def test_nothing_runs_outside_a_hold(gate, run):
    with gate.hold(run):
        context = copy_context()
    for act in (gate.act, lambda *arguments: context.run(gate.act, *arguments)):
        with pytest.raises(BadParamsError, match="holds no run"):
            act(LOOK, never)


@pytest.mark.parametrize(
    "call", [(None, "look", ""), ("c", "", ""), ("c", "look", {"a": object()})]
)
def test_a_malformed_call_is_refused(tmp_path, call):
    gate = Gate(SqliteStore(tmp_path), allow=["look"])
    with gate.hold("r"), pytest.raises(BadParamsError):
        gate.act(call, never)


def test_a_damaged_record_runs_nothing(tmp_path):
    gate = Gate(SqliteStore(tmp_path), allow=["look"])
    with unsaved(gate, "r"):
        gate.act(LOOK, lambda: "seen")
    with (
        closing(sqlite3.connect(tmp_path / ".proofrail/gate.sqlite3")) as database,
        database,
    ):
        database.execute("UPDATE entries SET value = replace(value, 'seen', 'keen')")
    with gate.hold("r"), pytest.raises(StoreError) as error:
        gate.act(LOOK, never)
    assert error.value.reason == "store-corrupt"


def test_a_bad_postgres_address_is_not_quoted():
    with pytest.raises(BadParamsError) as error:
        type(postgres())("postgres//user:secret@127.0.0.1/db")
    assert "secret" not in str(error.value)
    assert error.value.__suppress_context__
