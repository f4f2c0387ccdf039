"""A worker in each language on one store: SQLite, PostgreSQL, or PgBouncer in transaction mode."""

import os
import signal
from contextlib import suppress

import pytest
from workers import BUSY, GateError, Worker

PAY = ["ç1", "pay", {"eur": 10.5, "😀": "reçu", "\ufb33": 1e21}]
LOOK, SEND = ["c2", "look", "{}"], ["c3", "send", {}]


def test_each_excludes_the_other_and_goes_on_from_its_acts(place, one, other):
    for worker in (one, other):
        worker.open(place)
    one.take("r1")
    ask = one.review("r1", PAY)["ask"]
    with pytest.raises(GateError, match=BUSY):
        other.take("r1")
    one.release("r1")

    other.take("r1")
    other.review("r1", PAY, [ask, True])
    key = other.begin("r1", PAY)["key"]
    assert [act["state"] for act in one.list()] == ["running"]
    other.release("r1")
    assert [act["state"] for act in one.list()] == ["running"]
    other.finish(key, {"receipt": "é"})

    one.take("r1")
    assert one.begin("r1", PAY) == {"state": "ok", "value": {"receipt": "é"}}
    assert one.list() == other.list()
    one.release("r1")
    assert other.prune() == 1
    one.take("r1")
    assert one.begin("r1", PAY)["state"] == "pruned"


def test_a_kill_frees_the_runs_though_a_child_lives_on(place, language, other, tmp_path):
    victim, child = Worker(language), None
    try:
        for worker in (victim, other):
            worker.open(place)
        for run in ("r1", "r2"):
            victim.take(run)
        look, send = (victim.begin("r1", call)["key"] for call in (LOOK, SEND))
        child = victim.fork()
        with pytest.raises(GateError, match=BUSY):
            other.take("r1")
        victim.finish(victim.begin("r2", LOOK)["key"], "seen after the fork")
        victim.kill()

        other.take_when_free("r1")
        other.take("r2")
        os.kill(child, 0)
    finally:
        victim.kill()
        with suppress(TypeError, ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    assert other.begin("r2", LOOK)["value"] == "seen after the fork"
    assert other.begin("r1", LOOK)["state"] == "unknown"
    assert other.begin("r1", SEND) == {"key": send}
    other.finish(send, "sent")
    other.settle(look, True, "It is in the log.")
    assert "It is in the log." in other.begin("r1", LOOK)["value"]
    other.close()
    assert not list(tmp_path.glob(".proofrail/*-holders/*"))


def test_runs_that_have_ended_leave_nothing(tmp_path, one):
    one.open(str(tmp_path))
    one.take("first")
    before = set(tmp_path.rglob("*"))
    for run in map(str, range(200)):
        one.take(run)
        one.release(run)
    assert set(tmp_path.rglob("*")) == before
