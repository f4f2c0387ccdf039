"""An ordered map in which a lookup proves its answer, also when that answer is "none".

A checksum shows a changed value, but not a row that a damaged key, index or page hides. So each row
here also names the next key, under its checksum. The row at or before a key then shows whether that
key exists, and a range is whole if its rows link up.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

from proofrail_port.errors import damaged

Key = tuple[str | int, ...]

# The last row's `next`. It is above every key, as the first row's empty key is below them.
_END = b"\xff"
# UTF-8 has no byte 255, so raising each by one frees 0 to end a text.
_RAISED = bytes([*range(1, 256), 0])
_INSERT = "INSERT INTO seals VALUES (?, ?, ?, ?)"


class _Seal(NamedTuple):
    key: bytes
    next: bytes
    value: bytes

    def row(self) -> tuple[bytes, ...]:
        return (*self, checksum(*self))


class Seals:
    """The map as one transaction sees it. Keys sort as their tuples do."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def create(self) -> None:
        """Makes the table. Released formats depend on it."""
        self._execute(
            "CREATE TABLE seals (key BLOB PRIMARY KEY, next BLOB, value BLOB, checksum BLOB)"
            " WITHOUT ROWID"
        )
        self._execute(_INSERT, _Seal(b"", _END, b"").row())

    def get(self, key: Key) -> bytes | None:
        """The value under a key."""
        wanted = _encode(key)
        found = self._at_or_before(wanted)
        return found.value if found.key == wanted else None

    def put(self, key: Key, value: bytes = b"") -> None:
        """Adds or replaces a value."""
        wanted = _encode(key)
        found = self._at_or_before(wanted)
        seal = _Seal(wanted, found.next, value)
        if found.key != wanted:
            self._update(found._replace(next=wanted))
            self._execute(_INSERT, seal.row())
        elif found != seal:
            self._update(seal)

    def put_all(self, keys: Iterable[Key]) -> None:
        """Adds keys with empty values, in one pass. No key may be stored among them yet."""
        if ordered := sorted(map(_encode, keys)):
            found = self._at_or_before(ordered[0])
            _require(found.key < ordered[0] and ordered[-1] < found.next)
            self._update(found._replace(next=ordered[0]))
            links = pairwise([*ordered, found.next])
            self._connection.executemany(_INSERT, (_Seal(*link, b"").row() for link in links))

    def remove(self, key: Key) -> None:
        """Removes a key, if it is there."""
        self._remove(_encode(key))

    def remove_all(self, prefix: Key) -> None:
        """Removes every key that starts with `prefix`."""
        for seal in list(self._scan(prefix, prefix)):
            self._remove(seal.key)

    def set(self, key: Key, row: bytes) -> None:
        """Records what a row of another table holds."""
        self.put(key, checksum(row))

    def check(self, key: Key, row: object) -> None:
        """Fails unless a query of another table gave what was `set`, or else `None`."""
        _require(self.get(key) == (checksum(row) if isinstance(row, bytes) else row))

    def count(self, prefix: Key) -> int:
        """How many keys start with `prefix`."""
        return sum(1 for _ in self._scan(prefix, prefix))

    def last_numbers(self, prefix: Key, *start: int) -> Iterator[int]:
        """The number that ends each key with `prefix`, in order of keys, from `start` on."""
        for seal in self._scan(prefix, (*prefix, *start)):
            yield int.from_bytes(seal.key[-8:])

    def _scan(self, prefix: Key, start: Key) -> Iterator[_Seal]:
        lead, first = _encode(prefix), _encode(start)
        found = self._at_or_before(first)
        key = first if found.key == first else found.next
        while key.startswith(lead):
            found = self._at_or_before(key)
            _require(found.key == key)
            yield found
            key = found.next

    def _remove(self, key: bytes) -> None:
        previous = self._last("<", key)
        _require(previous.key < key <= previous.next)
        if previous.next == key:
            found = self._at_or_before(key)
            _require(found.key == key)
            self._update(previous._replace(next=found.next))
            _require(self._execute("DELETE FROM seals WHERE key = ?", [key]).rowcount == 1)

    def _update(self, seal: _Seal) -> None:
        key, *rest = seal.row()
        statement = "UPDATE seals SET next = ?, value = ?, checksum = ? WHERE key = ?"
        _require(self._execute(statement, [*rest, key]).rowcount == 1)

    def _at_or_before(self, key: bytes) -> _Seal:
        found = self._last("<=", key)
        _require(found.key <= key < found.next)
        return found

    def _last(self, relation: str, key: bytes) -> _Seal:
        query = f"SELECT * FROM seals WHERE key {relation} ? ORDER BY key DESC LIMIT 1"
        row: Any = self._execute(query, [key]).fetchone() or (None,)
        _require(all(isinstance(column, bytes) for column in row))
        seal = _Seal(*row[:3])
        _require(seal.row() == row)
        return seal


def checksum(*parts: bytes) -> bytes:
    """The first bytes of the SHA-256 of these parts, each with its length."""
    digest = sha256()
    for part in parts:
        digest.update(len(part).to_bytes(4))
        digest.update(part)
    return digest.digest()[:8]


def _encode(key: Key) -> bytes:
    return b"".join(
        b"n" + part.to_bytes(8)
        if isinstance(part, int)
        else b"t" + part.encode().translate(_RAISED) + b"\0"
        for part in key
    )


def _require(holds: bool) -> None:
    if not holds:
        raise damaged("the store", "a record is missing, or is not as it was written")
