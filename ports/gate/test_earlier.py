"""Either package takes over the stores that both wrote in formats 1 and 2. See `released/`."""

import gzip
import json
import sqlite3
import tarfile
from collections import Counter
from contextlib import closing

import psycopg
import pytest
from workers import HERE, LANGUAGES, GateError

RELEASED = HERE / "released"
FILES = {"python": "python-port.sqlite3", "node": "gate.sqlite3"}
ARGUMENTS = {"eur": 10.5, "to": "Zoë", "😀": 1, "\ufb33": 2}


def call(name):
    return [name, "look" if name == "allowed" else "pay", ARGUMENTS]


def unpacked(version, folder, writers=LANGUAGES):
    (folder / ".proofrail").mkdir()
    with tarfile.open(RELEASED / f"format-{version}.tar.gz") as archive:
        for member in archive:
            if member.name.startswith(tuple(FILES[writer] for writer in writers)):
                content = archive.extractfile(member).read()
                (folder / ".proofrail" / member.name).write_bytes(content)
    return str(folder)


def restored(version, server):
    server.sql(gzip.decompress((RELEASED / f"format-{version}.sql.gz").read_bytes()))
    return server.url()


def asks_of(version, kind):
    return json.loads((RELEASED / f"format-{version}.json").read_text())[kind]


def require_that_the_run_goes_on(worker, run, asks, is_carried):
    def resume(name, approved=True):
        worker.review(run, call(name), [asks[name], approved])
        return worker.begin(run, call(name))

    for name in ("asked", "approved", *(() if is_carried else ("carried",))):
        worker.take(run)
        worker.finish(resume(name)["key"], "paid now")
        worker.release(run)
    worker.take(run)
    assert resume("asked")["value"] == "paid now"
    assert resume("carried")["value"] == ("paid in format 2" if is_carried else "paid now")
    assert resume("ok")["value"] == "payé"
    assert resume("error")["state"] == "error"
    assert resume("killed")["state"] == "unknown"
    assert '"note":"no"' in resume("rejected", approved=False)["value"]
    with pytest.raises(GateError, match="approval-stale"):
        resume("lapsed")
    assert worker.begin(run, call("allowed"))["value"] == "seen"
    # Format 1 forgot an outcome when its call was asked for again.
    has_begun = run.endswith("2")
    assert worker.review(run, call("repeated")) == {"ask": asks["repeated"], "hasBegun": has_begun}
    assert worker.begin(run, call("repeated"))["state"] == ("ok" if has_begun else "asked")
    worker.release(run)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("version", [1, 2])
def test_every_act_of_both_packages_goes_on(version, kind, one, other, tmp_path, request):
    is_file = kind == "sqlite"
    place = (
        unpacked(version, tmp_path)
        if is_file
        else restored(version, request.getfixturevalue("server"))
    )
    one.open(place)
    # Each package left, in each format, one run with these acts; on SQLite, two more in `both`.
    each = Counter(asked=2, approved=2 + is_file, rejected=1, lapsed=1, error=1, unknown=1)
    each["ok"] = 2 + is_file
    expected = Counter({state: 2 * version * count for state, count in each.items()})
    if version == 2:  # `carried` has run, and `repeated` kept its first act.
        expected.update(ok=4, approved=-2)
    assert Counter(act["state"] for act in one.list()) == expected

    other.open(place)
    for run, asks in asks_of(version, kind).items():
        # Each worker serves the other language's runs of one format, and its own of the next.
        worker = one if run.endswith("1") == (version == 1) else other
        require_that_the_run_goes_on(worker, run, asks, version == 2 and run.endswith("1"))
    killed = [act for act in one.list() if act["state"] == "unknown"]
    assert [act["callId"] for act in killed] == ["killed"] * 2 * version
    if is_file:
        one.take(f"both-{version}")
        for writer in LANGUAGES:
            paid = one.begin(f"both-{version}", call(f"by-{writer}"))
            assert paid["value"] == f"paid by {writer}"
    node = request.getfixturevalue("workers")["node"]
    assert node.count("1" * 64)["status"] == "running"


@pytest.mark.parametrize("writer", LANGUAGES)
def test_a_folder_of_one_package_goes_on(writer, one, tmp_path):
    one.open(unpacked(2, tmp_path, [writer]))
    for act in one.list():
        if act["state"] == "unknown":
            one.settle(act["id"], False, "Not at the bank.")
    one.take(f"{writer}-2")
    assert "Not at the bank." in one.begin(f"{writer}-2", call("killed"))["value"]


def test_old_approvals_do_not_come_back_into_a_new_store(one, tmp_path):
    one.open(unpacked(2, tmp_path))
    one.close()
    with closing(sqlite3.connect(tmp_path / ".proofrail" / FILES["python"])) as old:
        assert old.execute("SELECT * FROM formats").fetchall() == [("gate", 4)]
    for path in tmp_path.glob(".proofrail/gate.sqlite3*"):
        path.rename(tmp_path / path.name)
    one.open(str(tmp_path))
    assert one.list() == []


@pytest.mark.parametrize("writer", LANGUAGES)
@pytest.mark.parametrize("damage", ["a changed record", "a hidden record", "a lost log"])
def test_damage_to_an_earlier_file_is_noticed(writer, damage, one, tmp_path):
    unpacked(2, tmp_path, [writer])
    path = tmp_path / ".proofrail" / FILES[writer]
    table, column = ("gate", "record") if writer == "python" else ("entries", "value")
    if damage == "a lost log":
        path.with_name(f"{path.name}-wal").unlink()
    else:
        change = f"UPDATE {table} SET {column} = replace({column}, 'seen', 'keen')"
        statement = change if damage == "a changed record" else f"DELETE FROM {table}"
        with closing(sqlite3.connect(path)) as old, old:
            assert old.execute(f"{statement} WHERE instr({column}, CAST('seen' AS BLOB))").rowcount
    for _ in range(2):
        with pytest.raises(GateError, match="store-corrupt"):
            one.open(str(tmp_path))


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE proofrail_entries SET value = replace(value, 'seen', 'keen')",
        "UPDATE proofrail_gate SET record = record || ' ' WHERE record LIKE '%seen%'",
    ],
)
def test_damage_to_an_earlier_table_is_noticed(change, one, server):
    one.open(restored(2, server))
    server.sql(change)
    with pytest.raises(GateError, match="store-corrupt"):
        one.take("r1")
    assert server.sql("SELECT to_regclass('proofrail_holds')") == [(None,)]


def test_a_worker_of_an_earlier_release_can_write_no_more(one, server):
    one.open(restored(2, server))
    server.sql("CREATE TABLE old AS SELECT * FROM proofrail_entries WHERE value ~ 'seen'")
    one.list()
    for write in ("entries SELECT * FROM old", "gate VALUES ('key', 'record')"):
        with pytest.raises(psycopg.errors.CheckViolation, match="upgrade_this_worker"):
            server.sql(f"INSERT INTO proofrail_{write}")
