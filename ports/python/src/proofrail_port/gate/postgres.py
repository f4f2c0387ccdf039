"""The gate's store for processes on several machines. It needs the extra `postgres`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from proofrail_port.errors import BadParamsError, StoreError, quote
from proofrail_port.gate.model import RunBusyError
from proofrail_port.gate.store import Entries

_CONNECT_SECONDS = 10
# Keepalives free the runs of a machine that has vanished, after about 25 seconds.
_SETTINGS = """
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET statement_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# Rival creations collide even with IF NOT EXISTS, and that needs a right which a user may lack.
_CREATE = """
    DO $$ BEGIN IF to_regclass('proofrail_gate') IS NULL THEN
        PERFORM pg_advisory_xact_lock(hashtext('proofrail_gate'));
        CREATE TABLE IF NOT EXISTS proofrail_gate (key text PRIMARY KEY, record bytea NOT NULL);
    END IF; END $$
"""


class PostgresStore:
    """Keeps the record in the table `proofrail_gate`, which it creates if need be.

    Each held run has a connection of its own, which carries both its lock and its writes. A process
    that has lost the lock therefore cannot begin an act.
    """

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # The driver's message quotes the text, which may hold a password.
            raise BadParamsError("the PostgreSQL address is no URL or connection string") from None
        self._options: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, **given}

    @contextmanager
    def hold(self, run: str) -> Iterator[Entries]:
        """Takes the run's lock, which dies with its connection, or raises `RunBusyError`."""
        # The TypeScript package takes the same lock, and marks its runs under the same key.
        digest = sha256(f"proofrail_gate/{run}".encode()).digest()
        lock, mark = int.from_bytes(digest[:8], signed=True), f"served/{digest.hex()}"
        with _reporting_failures():
            connection = psycopg.connect(**self._options, autocommit=True)
        with closing(connection):
            with _reporting_failures():
                connection.execute(_SETTINGS)
                connection.execute(_CREATE)
                taken = connection.execute("SELECT pg_try_advisory_lock(%s)", [lock]).fetchone()
            if taken != (True,):
                raise RunBusyError(run)
            try:
                _refuse_if_served_by_node(connection, run, mark)
                yield _PostgresEntries(connection, mark)
            finally:
                # The server notices a close only later, and the next hold may come at once.
                with suppress(psycopg.Error):
                    connection.execute("SELECT pg_advisory_unlock(%s)", [lock])


def _refuse_if_served_by_node(connection: psycopg.Connection[Any], run: str, mark: str) -> None:
    """Neither package reads the other's records, so it would run the other's acts again."""
    with _reporting_failures():
        if connection.execute("SELECT to_regclass('proofrail_entries')").fetchone() == (None,):
            return
        query = "SELECT 1 FROM proofrail_entries WHERE key = %s"
        if connection.execute(query, [mark]).fetchone():
            message = f"run {quote(run)} is on record with the TypeScript gate; serve it there"
            raise StoreError("store-failed", message)


class _PostgresEntries:
    def __init__(self, connection: psycopg.Connection[Any], mark: str) -> None:
        self._execute = connection.execute
        self._mark: str | None = mark

    def read(self, key: str) -> bytes | None:
        query = "SELECT record FROM proofrail_gate WHERE key = %s"
        with _reporting_failures():
            row = self._execute(query, [key]).fetchone()
        return None if row is None else bytes(row[0])

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        if self._mark:
            self._upsert(self._mark, None, b"")
            self._mark = None
        return self._upsert(key, old, new)

    def _upsert(self, key: str, old: bytes | None, new: bytes) -> bool:
        statement = """INSERT INTO proofrail_gate AS stored VALUES (%s, %s)
            ON CONFLICT (key) DO UPDATE SET record = excluded.record WHERE stored.record = %s"""
        with _reporting_failures():
            return self._execute(statement, [key, new, old]).rowcount == 1


@contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise StoreError("store-failed", f"cannot use PostgreSQL: {error}") from error
