"""The store syncs, upgrades, and refuses what it cannot read without touching it."""

import sqlite3
from contextlib import closing

import pytest
from proofrail_port import StoreError, Workspace
from proofrail_port.approval import Approvals, Role, Unit
from proofrail_port.store import FORMAT, STORE_PATH, Schema
from support.port import Port, outcome

FIRST = Schema("toy", (("CREATE TABLE toy (a)",),))
SECOND = Schema("toy", (*FIRST.steps, ("ALTER TABLE toy ADD b DEFAULT 2",)))


@pytest.fixture
def store(tmp_path):
    with Workspace(tmp_path) as workspace:
        Approvals(workspace).start("r", unit=Unit.INVOCATIONS, role=Role.MAIN, marker="a" * 32)
    return tmp_path / STORE_PATH


def make_newer(store):
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")


def reason_for_not_counting(directory):
    with pytest.raises(StoreError) as caught, Workspace(directory) as workspace:
        Approvals(workspace).count("r")
    return caught.value.reason


def test_commits_are_fully_synced(tmp_path):
    with Workspace(tmp_path) as workspace, workspace.writing(FIRST) as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (2,)
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_newer_store_is_refused_untouched(store, tmp_path):
    make_newer(store)
    before = {path: path.read_bytes() for path in store.parent.iterdir()}
    assert reason_for_not_counting(tmp_path) == "store-failed"
    assert {path: path.read_bytes() for path in store.parent.iterdir()} == before


def test_a_store_upgraded_while_open_is_refused_and_its_log_left_alone(store, tmp_path):
    with Port() as port:
        port.initialize(tmp_path)
        port.result("approval.count", {"run": "r"})
        make_newer(store)
        assert outcome(port.call("approval.count", {"run": "r"})) == "store-failed"
    files = [store, store.with_name(f"{store.name}-wal")]
    before = [path.read_bytes() for path in files]
    assert reason_for_not_counting(tmp_path) == "store-failed"
    assert [path.read_bytes() for path in files] == before


def test_a_contracts_tables_upgrade_but_never_downgrade(tmp_path):
    with Workspace(tmp_path) as workspace:
        with workspace.writing(FIRST) as connection:
            connection.execute("INSERT INTO toy VALUES (1)")
        with workspace.reading(SECOND) as connection:
            assert connection.execute("SELECT a, b FROM toy").fetchall() == [(1, 2)]
        with pytest.raises(StoreError, match="format 2"), workspace.reading(FIRST):
            pass


def test_a_failed_transaction_leaves_nothing(tmp_path):
    def insert_then_fail(workspace):
        with workspace.writing(FIRST) as connection:
            connection.execute("INSERT INTO toy VALUES (1)")
            connection.execute("INSERT INTO missing VALUES (1)")

    with Workspace(tmp_path) as workspace:
        with pytest.raises(StoreError):
            insert_then_fail(workspace)
        with workspace.reading(FIRST) as connection:
            assert connection.execute("SELECT * FROM toy").fetchall() == []


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="emptied"),
        pytest.param(lambda content: b"prose " * 1000, id="overwritten"),
        pytest.param(lambda content: content[:5000], id="cut short"),
        pytest.param(lambda content: content.replace(b'"count":0', b'"count":7'), id="one byte"),
    ],
)
def test_damage_is_reported_and_not_papered_over(damage, store, tmp_path):
    damaged = damage(store.read_bytes())
    store.write_bytes(damaged)
    assert reason_for_not_counting(tmp_path) == "store-corrupt"
    assert store.read_bytes() == damaged


def test_a_failed_initialize_keeps_the_open_workspace(store, tmp_path):
    with Port() as port:
        port.initialize(tmp_path)
        for directory, expected in [(str(store), "store-failed"), ("", -32602), ("a\0", -32602)]:
            assert outcome(port.call("initialize", {"protocol": 1, "dir": directory})) == expected
        assert outcome(port.call("approval.count", {"run": "r"})) == "ok"


def test_any_folder_name_serves(tmp_path):
    with Workspace(tmp_path / "new" / "é ?#%41") as workspace:
        assert (workspace.directory / STORE_PATH).is_file()
