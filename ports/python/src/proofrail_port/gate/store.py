"""All that the gate needs of storage, and the store for processes on one machine."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from proofrail_port.canonical import digest
from proofrail_port.errors import BadParamsError, StoreError, quote
from proofrail_port.gate.model import RunBusyError
from proofrail_port.seals import Seals
from proofrail_port.store import STORE_PATH, Schema, Workspace


def _seal_format_1(connection: sqlite3.Connection) -> None:
    seals = Seals(connection)
    for key, record in connection.execute("SELECT key, CAST(record AS BLOB) FROM gate"):
        seals.set(("gate", str(key)), record or b"")


_FORMAT_1 = ("CREATE TABLE gate (key TEXT PRIMARY KEY, record BLOB NOT NULL)",)
_SCHEMA = Schema("gate", (_FORMAT_1, (_seal_format_1,)))
_LOCKS = STORE_PATH.with_name("gate-locks")


class Entries(Protocol):
    """A map from text to bytes, used by one thread at a time. A failure raises `StoreError`."""

    def read(self, key: str) -> bytes | None:
        """The value, if there is one."""

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Stores `new` if the value is still `old`, atomically and durably, and says whether."""


class Store(Protocol):
    """What every process that serves the same runs shares."""

    def hold(self, run: str) -> AbstractContextManager[Entries]:
        """Takes the run's lock, which must die with its process, or raises `RunBusyError`."""


class SqliteStore:
    """Keeps the record under `.proofrail/` in a folder on a local disk."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        if not Path(directory).is_absolute():
            raise BadParamsError(
                f"the gate's folder {quote(os.fspath(directory))} is relative, so workers that"
                " start in different folders would not share it; give an absolute path"
            )
        with Workspace(directory) as workspace:
            self._directory = workspace.directory

    @contextmanager
    def hold(self, run: str) -> Iterator[Entries]:
        """Takes the run's lock, which dies with its process, or raises `RunBusyError`."""
        # Tools run in any thread, and a workspace only in the one that opened it.
        with _locked(self._directory / _LOCKS, run), ThreadPoolExecutor(1) as thread:
            workspace = thread.submit(Workspace, self._directory).result()
            try:
                yield _SqliteEntries(workspace, thread)
            finally:
                thread.submit(workspace.close).result()


class _SqliteEntries:
    def __init__(self, workspace: Workspace, thread: ThreadPoolExecutor) -> None:
        self._workspace = workspace
        self._thread = thread

    def read(self, key: str) -> bytes | None:
        def select() -> bytes | None:
            with self._workspace.reading(_SCHEMA) as connection:
                return _stored(connection, key)

        return self._thread.submit(select).result()

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        def upsert() -> bool:
            with self._workspace.writing(_SCHEMA) as connection:
                if _stored(connection, key) not in (None, old):
                    return False
                connection.execute("INSERT OR REPLACE INTO gate VALUES (?, ?)", [key, new])
                Seals(connection).set(("gate", key), new)
                return True

        return self._thread.submit(upsert).result()


def _stored(connection: sqlite3.Connection, key: str) -> bytes | None:
    row = connection.execute("SELECT record FROM gate WHERE key = ?", [key]).fetchone()
    record: bytes | None = row[0] if row else None
    Seals(connection).check(("gate", key), record)
    return record


@contextmanager
def _locked(folder: Path, run: str) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            folder.mkdir(exist_ok=True)
            file = stack.enter_context((folder / digest(run)).open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RunBusyError(run) from None
        except OSError as error:
            raise StoreError("store-failed", f"cannot lock in {folder}: {error}") from error
        # Closing is not enough if a tool has forked, since the child shares the lock.
        stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
        yield
