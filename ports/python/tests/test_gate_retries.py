"""Whatever the application catches, gives up on or sends again, an act keeps its one outcome."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from types import SimpleNamespace

import pytest
from proofrail_port import BadParamsError, RefusedError, StoreError
from proofrail_port.gate import Answer, Gate, SqliteStore
from support.gate import LOOK, NOT_RUN, PAY, approve, ask, data, never, postgres


@pytest.mark.parametrize("reviews_the_end", [False, True])
@pytest.mark.parametrize("call", [PAY, LOOK])
def test_each_retry_gets_the_one_result(gate, run, call, reviews_the_end):
    with gate.hold(run):
        ask_id = ask(gate)
    receipts = iter(["first", "second", "third"])
    for _ in range(3):
        with gate.hold(run), suppress(ConnectionError):
            assert gate.review({"k": PAY}, [(ask_id, True)]).answers == [Answer("k", True)]
            if call is LOOK:
                gate.act(PAY, lambda: "paid")
            assert gate.act(call, lambda: next(receipts)) == "first"
            if reviews_the_end:
                gate.review({})
            raise ConnectionError("the next model request failed")


def test_a_retry_inside_the_hold_gets_the_result(gate, run):
    with gate.hold(run):
        ask_id = approve(gate)
        gate.act(PAY, lambda: "paid")
        assert gate.review({"k": PAY}, [(ask_id, True)]).answers == [Answer("k", True)]
        assert gate.act(PAY, never) == "paid"


def test_a_pause_that_was_never_saved_past_is_not_asked_again(gate, run):
    with gate.hold(run):
        ask_id = approve(gate)
        gate.act(PAY, lambda: "paid")
    with gate.hold(run):
        review = gate.review({"k": PAY})
        assert (set(review.asks), review.begun) == ({ask_id}, {ask_id})
        assert review.answers == [Answer("k", True)]
        assert gate.act(PAY, never) == "paid"


def test_a_caught_timeout_is_not_asked_again_before_the_model_has_heard(gate, run):
    def tool():
        raise TimeoutError

    with gate.hold(run):
        ask_id = approve(gate)
        with suppress(TimeoutError):
            gate.act(PAY, tool)
        assert ask(gate) == ask_id
        assert data(gate.act(PAY, never))["outcome"] == "unknown"


def test_a_rejection_outlasts_a_hold_that_ends_quietly(gate, run):
    with gate.hold(run):
        ask_id = ask(gate, LOOK)
        gate.review({"k": LOOK}, [(ask_id, False, "no")])
        gate.review({})
    with gate.hold(run):
        assert gate.review({"k": LOOK}, [(ask_id, False)]).answers == [Answer("k", False, "no")]
        assert data(gate.act(LOOK, never))["outcome"] == "not-run"


def test_a_repeat_is_shown_as_one_and_the_first_is_not_forgotten(gate, run):
    with gate.hold(run):
        assert not gate.review({"k": PAY}).begun
        first = approve(gate)
        gate.act(PAY, lambda: "paid")
        gate.review({})
    with gate.hold(run):
        [second] = gate.review({"k": PAY}).begun
        assert second != first
        assert gate.act(PAY, never) == "paid"
        [answer] = gate.review({"k": PAY}, [(second, False, "no")]).answers
        assert answer.note.startswith("no\n")
        assert answer.note.endswith("started earlier, with the outcome: ok.")


def test_a_guessed_id_settles_nothing_and_opens_nothing(gate, run):
    with gate.hold(run):
        first = approve(gate)
        gate.act(PAY, lambda: "paid")
        gate.review({})
    guesses = {first[:-1] + digit for digit in "0123456789abcdef"} - {first}
    with gate.hold(run):
        for guess in [*guesses, f"{first}-1", ""]:
            with pytest.raises(RefusedError):
                gate.review({"k": PAY}, [(guess, True)])
        forged = ("c1", "pay", {"eur": 900})
        with pytest.raises(RefusedError):
            gate.review({"k": forged}, [(first, True)])
        assert NOT_RUN in gate.act(forged, never)
        assert gate.review({"k": PAY}, [(first, True)]).answers == [Answer("k", True)]
        assert gate.act(PAY, never) == "paid"
        assert ask(gate)[:16] != first[:16]


def test_a_worker_thread_acts_through_what_the_hold_yields(gate, run):
    with gate.hold(run) as held, ThreadPoolExecutor(thread_name_prefix="worker") as pool:
        with pytest.raises(BadParamsError, match=r"thread 'worker_0'.*held\.act"):
            pool.submit(gate.act, LOOK, never).result()
        assert pool.submit(held.act, LOOK, lambda: "seen").result() == "seen"
        assert gate.act(LOOK, never) == "seen"


@pytest.mark.parametrize("is_retried_meanwhile", [False, True])
def test_a_tool_that_outlasts_its_hold_still_succeeds(gate, run, is_retried_meanwhile, caplog):
    begun, go_on = threading.Event(), threading.Event()

    def slow():
        begun.set()
        return go_on.wait(60) and "seen"

    with ThreadPoolExecutor() as pool:
        with gate.hold(run) as held:
            late = pool.submit(held.act, LOOK, slow)
            assert begun.wait(60)
        if is_retried_meanwhile:
            with gate.hold(run):
                assert data(gate.act(LOOK, never))["outcome"] == "unknown"
        go_on.set()
        assert late.result() == "seen"
    with gate.hold(run):
        assert gate.act(LOOK, never) == "seen"
    assert not caplog.text


def test_an_act_that_the_application_times_out_is_unknown(gate, run):
    with gate.hold(run):
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(gate.act_async(LOOK, asyncio.Event().wait), 0.01))
        assert data(gate.act(LOOK, never))["outcome"] == "unknown"


def test_a_hold_may_end_in_another_context(gate, run):
    hold = gate.hold(run)
    held = copy_context().run(hold.__enter__)
    assert held.act(LOOK, lambda: "seen") == "seen"
    assert not hold.__exit__(None, None, None)


class Failing:
    """A store that can be made to refuse writes."""

    def __init__(self, store):
        self.store, self.is_full = store, False

    @contextmanager
    def hold(self, run):
        with self.store.hold(run) as entries:

            def swap(*arguments):
                if self.is_full:
                    raise StoreError("store-failed", "the disk is full")
                return entries.swap(*arguments)

            yield SimpleNamespace(read=entries.read, swap=swap)


@pytest.mark.parametrize("recovers", [False, True])
def test_a_store_that_fails_after_the_tool_does_not_fail_the_act(store, run, recovers, caplog):
    store = Failing(store)
    gate = Gate(store, allow=["look"])

    def tool():
        store.is_full = True
        return "seen"

    with gate.hold(run):
        assert gate.act(LOOK, tool) == "seen"
        assert gate.act(LOOK, never) == "seen"
        gate.review({})
        store.is_full = not recovers
    store.is_full = False
    with gate.hold(run):
        text = gate.act(LOOK, never)
    assert text == "seen" if recovers else data(text)["outcome"] == "unknown"
    assert ("the disk is full" in caplog.text) is not recovers


def test_a_store_that_fails_does_not_hide_the_tools_error(store, run):
    store = Failing(store)
    gate = Gate(store, allow=["look"])

    def tool():
        store.is_full = True
        raise KeyError("declined")

    with gate.hold(run):
        with pytest.raises(KeyError):
            gate.act(LOOK, tool)
        store.is_full = False


def test_a_result_outlasts_the_postgres_connection(run):
    gate = Gate(postgres(), allow=["look"])
    import psycopg

    def tool():
        with psycopg.connect(os.environ["PROOFRAIL_POSTGRES"]) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'"
            )
        return "seen"

    for each in (tool, never):
        with gate.hold(run):
            assert gate.act(LOOK, each) == "seen"


def test_the_store_never_depends_on_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadParamsError, match="needs a store"):
        Gate(allow=["pay"])
    for folder in (".", "state", "~/state"):
        with pytest.raises(BadParamsError, match="absolute"):
            SqliteStore(folder)
    assert not list(tmp_path.iterdir())
