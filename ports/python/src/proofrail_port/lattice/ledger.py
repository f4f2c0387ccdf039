"""The lattice contract's tables: the hash chain, and beside it the state that it gives.

Each change writes both in one transaction, so a restart has no delta to replay.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

from proofrail_port.errors import StoreError, damaged
from proofrail_port.lattice import codec
from proofrail_port.lattice.draft import Draft
from proofrail_port.lattice.graph import Slot, by_number, tally_of
from proofrail_port.lattice.history import History, write_line
from proofrail_port.lattice.model import Delta, Evidence, Header, Node, State
from proofrail_port.lattice.readings import LastReading
from proofrail_port.records import Records, records_table, seal, sealing, unseal
from proofrail_port.seals import Key, Seals
from proofrail_port.store import Schema
from proofrail_port.strict_json import Json

_FORMAT_1 = (
    records_table("lattice_records"),
    "CREATE TABLE lattice_chain (revision INTEGER PRIMARY KEY, entry BLOB)",
    """CREATE TABLE lattice_nodes (
        number INTEGER PRIMARY KEY, live_under INTEGER, rank INTEGER, record BLOB
    )""",
    "CREATE INDEX lattice_children ON lattice_nodes (live_under) WHERE live_under IS NOT NULL",
    "CREATE INDEX lattice_listed ON lattice_nodes (rank) WHERE rank IS NOT NULL",
)


def _index_nodes(connection: sqlite3.Connection) -> None:
    """Enters the nodes of a new or format 1 lattice in the two indexes, which the seals hold."""
    rows = connection.execute("SELECT number, record FROM lattice_nodes")
    slots = (_slot(unseal(f"n{number}", record)) for number, record in rows)
    Seals(connection).put_all(key for slot in slots for key in _index_keys(slot))


_FORMAT_2 = (
    sealing("lattice_records"),
    "DROP INDEX lattice_children",
    "DROP INDEX lattice_listed",
    _index_nodes,
)
SCHEMA = Schema("lattice", (_FORMAT_1, _FORMAT_2))

_STATES = {state.value: state for state in State}


class Top(NamedTuple):
    """The record from which all else is found and checked: `head` ends the chain."""

    header: Header
    tally: Mapping[str, int]
    base: int
    head: str


class Ledger:
    """The tables as one transaction sees them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute
        self._seals = Seals(connection)
        self._top = Records(connection, "lattice_records", "top")
        self._readings = Records(connection, "lattice_records", "reading")
        self._latest = Records(connection, "lattice_records", "evidence")
        self.intakes = Records(connection, "lattice_records", "intake")

    def top(self) -> Top | None:
        """The lattice, if the workspace has one."""
        fields = self._top.find(0)
        if fields is not None:
            return Top(codec.read_header(fields[0], "header"), *fields[1:])
        if self._execute("SELECT 1 FROM lattice_chain LIMIT 1").fetchone():
            raise _damaged("its state is missing")
        return None

    def last_reading(self, session: str) -> LastReading | None:
        """What the session was last shown."""
        fields = self._readings.find(session)
        return LastReading(*fields) if fields else None

    def remember(self, last: LastReading) -> None:
        """Replaces a session's last reading."""
        self._readings.put(last.session, [last.session, last.revision, last.contract])

    def forget(self, session: str) -> None:
        """Erases a session's last reading."""
        self._readings.remove(session)

    def slot(self, node_id: str) -> Slot:
        """A node that the graph has."""
        [slot] = self._slots("WHERE number = ?", [int(node_id[1:])], 1)
        if slot.node.id != node_id:
            raise _damaged("a node is missing")
        return slot

    def every_slot(self, size: int) -> list[Slot]:
        """The whole graph."""
        slots = self._slots("", [], size)
        if any(slot.node.id != f"n{number}" for number, slot in enumerate(slots, 1)):
            raise _damaged("a node is missing")
        return slots

    def listed(self, count: int) -> list[Node]:
        """The first nodes in the order of LAT-40, of which there are at least `count`."""
        return self._first(("lattice_nodes", "listed"), count)

    def children(self, parent: str, count: int) -> list[Node]:
        """A node's first live children, of which there are at least `count`."""
        return self._first(("lattice_nodes", "under", int(parent[1:])), count)

    def latest_evidence(self, slot: Slot) -> Evidence | None:
        """The node's last checkpoint."""
        if not slot.evidence_count:
            return None
        return codec.read_evidence(self._latest.get(slot.node.id), "evidence")

    def start(self, history: History, slots: Mapping[str, Slot], entries: Sequence[bytes]) -> None:
        """Stores a new lattice, whose base and deltas are `entries`."""
        statement = "INSERT INTO lattice_chain VALUES (?, ?)"
        self._connection.executemany(statement, enumerate(entries, history.base))
        self._save_slots(slots.values())
        _index_nodes(self._connection)
        for evidence in history.latest_evidence().values():
            self._latest.put(evidence.node, codec.evidence_json(evidence))
        *_, head = heads(entries)
        self._save_top(Top(history.header, tally_of(slots.values()), history.base, head))
        self.intakes.clear()

    def commit(self, top: Top, draft: Draft, delta: Delta) -> None:
        """Stores a change on top of `top`."""
        entry = write_line("delta", codec.delta_json(delta))
        self._execute("INSERT INTO lattice_chain VALUES (?, ?)", [delta.revision, entry])
        slots = [draft.graph[node_id] for node_id in sorted(draft.graph.unsaved, key=by_number)]
        for slot in slots:
            self._reindex(slot)
        self._save_slots(slots)
        if delta.evidence:
            self._latest.put(delta.evidence.node, codec.evidence_json(delta.evidence))
        self._save_top(
            Top(draft.next_header(), draft.graph.tally, top.base, _link(top.head, entry))
        )

    def entries(self, top: Top) -> list[bytes]:
        """The base and every delta, checked against the chain's head."""
        query = "SELECT entry FROM lattice_chain ORDER BY revision"
        entries = [entry for (entry,) in self._execute(query) if isinstance(entry, bytes)]
        if list(heads(entries))[-1:] != [top.head]:
            raise _damaged("its chain does not lead to its head")
        return entries

    def require_equal(self, top: Top, history: History) -> None:
        """Compares the state that is served with the one that a replay gave (LAT-48)."""
        slots = history.slots()
        rows = self._execute("SELECT * FROM lattice_nodes ORDER BY number").fetchall()
        latest = history.latest_evidence()
        if not (
            top.header == history.header
            and top.tally == tally_of(slots.values())
            and rows == [_row(slot) for slot in slots.values()]
            and all(self.latest_evidence(slots[node]) == latest[node] for node in latest)
            and list(self._seals.last_numbers(("lattice_nodes",)))
            == [key[-1] for key in sorted(key for it in slots.values() for key in _index_keys(it))]
            and self._execute("PRAGMA integrity_check(lattice_nodes)").fetchall() == [("ok",)]
        ):
            raise _damaged("its state is not what its chain gives")

    def _first(self, index: Key, count: int) -> list[Node]:
        numbers = list(islice(self._seals.last_numbers(index), count))
        if len(numbers) != count:
            raise _damaged("an index has lost a node")
        return [self.slot(f"n{number}").node for number in numbers]

    def _reindex(self, slot: Slot) -> None:
        """Moves a node's index entries from its stored state, if it has one, to this one."""
        query = "SELECT record FROM lattice_nodes WHERE number = ?"
        row = self._execute(query, [int(slot.node.id[1:])]).fetchone()
        old = _index_keys(_slot(unseal(slot.node.id, row[0]))) if row else set()
        new = _index_keys(slot)
        for key in old - new:
            self._seals.remove(key)
        for key in new - old:
            self._seals.put(key)

    def _slots(self, clause: str, values: Sequence[int], count: int) -> list[Slot]:
        query = f"SELECT number, record FROM lattice_nodes {clause}"
        rows = self._execute(query, values).fetchall()
        if len(rows) != count:
            raise _damaged("a node is missing")
        return [_slot(unseal(f"n{number}", record)) for number, record in rows]

    def _save_slots(self, slots: Iterable[Slot]) -> None:
        statement = "INSERT OR REPLACE INTO lattice_nodes VALUES (?, ?, ?, ?)"
        self._connection.executemany(statement, map(_row, slots))

    def _save_top(self, top: Top) -> None:
        tally: Json = {label: count for label, count in top.tally.items() if count}
        self._top.put(0, [codec.header_json(top.header), tally, top.base, top.head])


def heads(entries: Iterable[bytes]) -> Iterator[str]:
    """Where the chain ended after each entry."""
    head = ""
    for entry in entries:
        head = _link(head, entry)
        yield head


def _link(head: str, entry: bytes) -> str:
    return sha256(head.encode() + entry).hexdigest()


def _row(slot: Slot) -> tuple[int, int | None, int | None, bytes]:
    node = slot.node
    counts = (slot.depth, slot.live_children, slot.complete_children, slot.evidence_count)
    return int(node.id[1:]), _live_under(node), slot.rank, seal(node.id, [*node, *counts])


def _index_keys(slot: Slot) -> set[Key]:
    number = int(slot.node.id[1:])
    places = (("listed", slot.rank), ("under", _live_under(slot.node)))
    return {("lattice_nodes", name, at, number) for name, at in places if at is not None}


def _slot(fields: list[Any]) -> Slot:
    node_id, parent, title, acceptance, state, note, unreconciled, *counts = fields
    node = Node(node_id, parent, title, acceptance, _STATES[state], note, unreconciled)
    return Slot(node, *counts)


def _live_under(node: Node) -> int | None:
    return int(node.parent[1:]) if node.parent and node.state is not State.ARCHIVED else None


def _damaged(cause: str) -> StoreError:
    return damaged("the lattice", cause)
