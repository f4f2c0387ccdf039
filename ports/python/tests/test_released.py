"""The gate's store in each format that was released. A file in `released/` is never rewritten."""

import gzip
from pathlib import Path

import pytest
from proofrail_port.gate import Gate, SqliteStore


@pytest.mark.parametrize("packed", sorted(Path(__file__).parent.glob("released/gate-*.gz")))
def test_the_gate_goes_on_from_a_released_store(packed, tmp_path):
    """Each holds two approved calls, of which the first has run and was not yet delivered."""
    (tmp_path / ".proofrail").mkdir()
    (tmp_path / ".proofrail/python-port.sqlite3").write_bytes(gzip.decompress(packed.read_bytes()))
    gate = Gate(SqliteStore(tmp_path))
    with gate.hold("r1"):
        assert gate.act(("c1", "pay", {"eur": 5, "to": "A"}), lambda: "paid twice") == "paid"
        assert gate.act(("c2", "mail", "{}"), lambda: "sent") == "sent"
