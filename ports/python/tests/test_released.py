"""The gate's store in each format that was released. A file in `released/` is never rewritten."""

import gzip
import json
import os
import secrets
from pathlib import Path

import pytest
from proofrail_port.gate import Answer, Gate, SqliteStore
from support.gate import data, never, postgres

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("packed", sorted(RELEASED.glob("gate-*.gz")))
def test_the_gate_goes_on_from_a_released_store(packed, tmp_path):
    """Each holds two approved calls, of which the first has run and was not yet delivered."""
    (tmp_path / ".proofrail").mkdir()
    (tmp_path / ".proofrail/python-port.sqlite3").write_bytes(gzip.decompress(packed.read_bytes()))
    gate = Gate(SqliteStore(tmp_path))
    with gate.hold("r1"):
        assert gate.act(("c1", "pay", {"eur": 5, "to": "A"}), lambda: "paid twice") == "paid"
        assert gate.act(("c2", "mail", "{}"), lambda: "sent") == "sent"


def pending_store(kind, folder):
    if kind == "sqlite":
        (folder / ".proofrail").mkdir()
        content = gzip.decompress((RELEASED / "pending-1.sqlite3.gz").read_bytes())
        (folder / ".proofrail/python-port.sqlite3").write_bytes(content)
        return SqliteStore(folder)
    store = type(postgres())
    import psycopg

    schema = f"released_{secrets.token_hex(8)}"
    url = os.environ["PROOFRAIL_POSTGRES"]
    url = psycopg.conninfo.make_conninfo(url, options=f"-csearch_path={schema}")
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        connection.execute(gzip.decompress((RELEASED / "pending-1.sql.gz").read_bytes()))
    return store(url)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_asks_and_results_of_format_1_go_on(kind, tmp_path):
    """Each call's id names the state that it was left in. `pending-1.json` has the asks' ids."""
    gate = Gate(pending_store(kind, tmp_path), allow=["look"])
    ids = json.loads((RELEASED / "pending-1.json").read_text())[kind]
    text, mapping = '{"to": "A", "eur": 5.0}', {"eur": 5, "to": "A"}

    def resume(name, arguments, tool, approved=True):
        with gate.hold("r1"):
            review = gate.review({"k": (name, "pay", arguments)}, [(ids[name], approved)])
            assert review.answers == [Answer("k", approved, None if approved else "no")]
            return gate.act((name, "pay", mapping), tool)

    for tool in (lambda: "paid now", never):
        assert resume("asked", text, tool) == "paid now"
        assert resume("approved", mapping, tool) == "paid now"
        assert resume("undelivered", mapping, never) == "paid"
        assert resume("delivered", mapping, never) == "paid"
        assert data(resume("killed", mapping, never))["outcome"] == "unknown"
        assert data(resume("rejected", text, never, approved=False))["outcome"] == "not-run"
        with gate.hold("r1"):
            assert gate.act(("allowed", "look", text), never) == "seen"
