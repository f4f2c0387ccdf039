"""What hosted PostgreSQL does to a hold: restarts, idle timeouts, and a connection that is cut."""

import threading
import time

import pytest
from workers import BUSY, GateError

LOOK, OTHER = ["c1", "look", "{}"], ["c2", "look", "{}"]
LOCKS = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"


def both_hold_and_begin(workers, url):
    keys = {}
    for run, worker in workers.items():
        worker.open(url)
        worker.take(run)
        keys[run] = worker.begin(run, LOOK)["key"]
    return keys


def require_that_both_still_hold(workers, keys):
    for run, worker in workers.items():
        [rival] = [it for it in workers.values() if it is not worker]
        with pytest.raises(GateError, match=BUSY):
            rival.take(run)
        worker.finish(keys[run], "seen")
        worker.finish(worker.begin(run, OTHER)["key"], "seen")
        worker.release(run)
        rival.take(run)
        assert rival.begin(run, LOOK)["value"] == "seen"
        rival.release(run)


def wait_for_locks(server, count):
    for _ in range(600):
        if len(server.sql(LOCKS)) == count:
            return
        time.sleep(0.1)
    pytest.fail("the holders did not take their locks again")


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_a_hold_survives_a_restart(server, workers, mode):
    keys = both_hold_and_begin(workers, server.url())
    server.control("restart", f"--mode={mode}")
    wait_for_locks(server, 2)
    require_that_both_still_hold(workers, keys)


def test_a_result_waits_for_the_server(server, one):
    one.open(server.url())
    one.take("r1")
    key = one.begin("r1", LOOK)["key"]
    server.control("stop")
    start = threading.Timer(0.3, server.control, ["start"])
    start.start()
    one.finish(key, "seen")
    start.join()
    one.release("r1")
    assert [act["state"] for act in one.list()] == ["ok"]


def test_a_hold_survives_idle_timeouts(server, workers):
    for setting in ("idle_session_timeout", "idle_in_transaction_session_timeout"):
        server.sql(f"ALTER ROLE gate SET {setting} = '500ms'")
    keys = both_hold_and_begin(workers, server.url())
    holders = sorted(server.sql(LOCKS))
    time.sleep(1.5)
    assert sorted(server.sql(LOCKS)) == holders
    # The holders' open transactions keep no old rows from being vacuumed.
    waiting = "SELECT backend_xmin FROM pg_stat_activity WHERE state = 'idle in transaction'"
    assert set(server.sql(waiting)) == {(None,)}
    require_that_both_still_hold(workers, keys)


def test_a_hold_survives_a_pooler_that_loses_its_server(server, workers):
    with server.bouncer(4) as url:
        keys = both_hold_and_begin(workers, url)
        server.sql(f"SELECT pg_terminate_backend(pid, 60000) FROM ({LOCKS}) AS holders")
        wait_for_locks(server, 2)
        require_that_both_still_hold(workers, keys)
    assert not server.sql(LOCKS)


def test_a_holder_that_was_replaced_starts_nothing_and_loses_no_result(server, one, other):
    for worker in (one, other):
        worker.open(server.url())
    one.take("r1")
    key = one.begin("r1", LOOK)["key"]
    # The holder's lock is gone for as long as it takes a rival to come.
    server.sql("UPDATE proofrail_holds SET holder = 1")
    other.take("r1")
    assert other.begin("r1", LOOK)["state"] == "unknown"
    with pytest.raises(GateError, match=BUSY):
        one.begin("r1", OTHER)
    one.finish(key, "seen")
    one.release("r1")
    with pytest.raises(GateError, match=BUSY):
        one.take("r1")
    assert other.begin("r1", LOOK)["value"] == "seen"
    other.finish(other.begin("r1", OTHER)["key"], "seen")


def test_a_worker_needs_no_right_to_create(server, one, other):
    other.open(server.url())
    other.list()
    server.sql(
        f"DROP ROLE IF EXISTS app; CREATE ROLE app LOGIN PASSWORD '{server.password}';"
        "ALTER ROLE app SET default_transaction_isolation = serializable;"
        "GRANT USAGE ON SCHEMA public TO app;"
        "GRANT SELECT, INSERT, UPDATE, DELETE ON proofrail_entries, proofrail_holds TO app"
    )
    one.open(server.url(role="app"))
    one.take("r1")
    one.finish(one.begin("r1", LOOK)["key"], "seen")
    assert [act["state"] for act in other.list()] == ["ok"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("value = replace(value, 'seen', 'keen')", "store-corrupt"),
        ("value = '4' WHERE key = 'format'", "store-failed"),
    ],
)
def test_a_changed_record_or_a_newer_format_is_refused(server, one, change, reason):
    one.open(server.url())
    one.take("r1")
    one.finish(one.begin("r1", LOOK)["key"], "seen")
    one.release("r1")
    server.sql(f"UPDATE proofrail_entries SET {change}")
    with pytest.raises(GateError, match=reason):
        one.take("r1") or one.begin("r1", LOOK)
