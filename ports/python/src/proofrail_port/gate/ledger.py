"""The calls of one held run, as sealed records in a store."""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from proofrail_port.approval.codec import approval_json, read_approval
from proofrail_port.approval.model import Role, Run, Unit
from proofrail_port.canonical import digest
from proofrail_port.errors import BadParamsError, StoreError, quote
from proofrail_port.gate.model import RunBusyError, ToolCall
from proofrail_port.gate.rules import Record
from proofrail_port.gate.store import Entries
from proofrail_port.gate.values import comparable
from proofrail_port.records import seal, unseal

_FORMAT = 2


class Key(NamedTuple):
    """Where a call is kept. A change to its run, id, name or arguments makes another call."""

    digest: str
    in_format_1: str | None
    """Format 1 digested the arguments as they were spelled."""


@dataclass(frozen=True)
class Entry:
    """A call's record, and the bytes that a write of it must find unchanged."""

    record: Record
    stored: bytes | None


def key_of(run: str, call: ToolCall) -> Key:
    """Taken once, before the tool runs, since a tool may change its arguments in place."""
    if not all(isinstance(text, str) and text for text in (call.id, call.name)):
        raise BadParamsError("a call's id and name must be strings that are not empty")
    try:
        arguments = comparable(call.arguments)
    except (TypeError, ValueError, RecursionError) as error:
        message = f"the arguments of call {quote(call.id)} are not JSON: {error}"
        raise BadParamsError(message) from error
    in_format_1 = None
    with suppress(TypeError, ValueError, RecursionError):
        spelled = call.arguments if isinstance(call.arguments, str) else dict(call.arguments)
        in_format_1 = digest(json.dumps([run, call.id, call.name, spelled], sort_keys=True))
    return Key(digest(json.dumps([_FORMAT, run, call.id, call.name, arguments])), in_format_1)


class Ledger:
    """Reads and writes the records of a run whose lock is held."""

    def __init__(self, run: str, entries: Entries) -> None:
        self._run = run
        self._entries = entries

    def read(self, key: Key) -> Entry:
        """The call's record, which is blank if the call is new."""
        stored = self._entries.read(key.digest)
        if stored is not None:
            return Entry(_decode(key.digest, stored), stored)
        if key.in_format_1 and (old := self._entries.read(key.in_format_1)) is not None:
            return self._migrate(key.digest, key.in_format_1, old)
        run = Run(key.digest, Unit.INVOCATIONS, Role.MAIN, secrets.token_hex(16))
        return Entry(Record(run), None)

    def write(self, entry: Entry, record: Record) -> None:
        """Replaces the entry's record, if `record` differs."""
        if record != entry.record:
            self._swap(record.run.id, entry.stored, record)

    def _migrate(self, key: str, old_key: str, old: bytes) -> Entry:
        record = _decode(old_key, old)
        # The old place comes first: a release that reads only format 1 then refuses the call.
        self._swap(old_key, old, record)
        record = replace(record, run=replace(record.run, id=key))
        return Entry(record, self._swap(key, None, record))

    def _swap(self, key: str, old: bytes | None, record: Record) -> bytes:
        run = record.run
        approvals = (run.approval, record.earlier)
        approval, earlier = (approval_json(it) if it else None for it in approvals)
        new = seal(key, [_FORMAT, run.marker, run.count, approval, run.begun, earlier])
        # The lock makes a rival rare. This makes one harmless, should the lock ever fail.
        if not self._entries.swap(key, old, new):
            raise RunBusyError(self._run)
        return new


def _decode(key: str, stored: bytes) -> Record:
    version, *members = unseal(key, stored)
    if version not in (1, _FORMAT):
        message = f"the gate's record {key} has format {version}; upgrade proofrail-port"
        raise StoreError("store-failed", message)
    padded: list[Any] = [*members, None] if version == 1 else members
    marker, count, approval, begun, earlier = padded
    approval, earlier = (it and read_approval(it, "approval") for it in (approval, earlier))
    run = Run(key, Unit.INVOCATIONS, Role.MAIN, marker, False, count, approval, begun)
    return Record(run, earlier)
