"""One process's turn at a run: what it has shown, started and delivered."""

import logging
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock

from proofrail_port.approval import limits
from proofrail_port.approval.model import Outcome, Reason
from proofrail_port.errors import BadParamsError, RefusedError, StoreError, quote
from proofrail_port.gate import rules
from proofrail_port.gate.ledger import Key, Ledger, key_of
from proofrail_port.gate.model import Answer, Review, ToolCall
from proofrail_port.gate.rules import Record
from proofrail_port.gate.store import Entries, Store

_ENDED = "the gate holds no run here: the hold has ended; run the agent inside `gate.hold(run)`"
_RETRY_WAITS_SECONDS = (0, 0.05, 0.25)
_LOG = logging.getLogger("proofrail_port.gate")


@dataclass(frozen=True)
class Act:
    """A call whose beginning is on record, so that its tool must now run."""

    key: Key
    call: ToolCall
    record: Record


class Hold:
    """Joins the rules to the ledger. Tools may call it from any thread, and may outlast it."""

    def __init__(self, run: str, store: Store, entries: Entries) -> None:
        self._run = run
        self._store = store
        self._ledger: Ledger | None = Ledger(run, entries)
        self._lock = Lock()
        self._running: set[str] = set()
        # By digest, the calls that the framework has paused at or made since the last review.
        self._seen: dict[str, Key] = {}
        # Those of them whose outcome or rejection it has been given for the model.
        self._delivered: set[str] = set()
        # Finished acts whose outcome the store has yet to take.
        self._unsaved: dict[str, Act] = {}

    def review(self, pending: Mapping[str, ToolCall], answers: Sequence[Answer]) -> Review:
        """Works all out before it writes, so that a stale answer changes nothing."""
        keys = {handle: key_of(self._run, call) for handle, call in pending.items()}
        with self._lock:
            ledger = self._held()
            entries, records = {}, {}
            for handle, key in keys.items():
                self._save(ledger, key.digest)
                entries[key.digest] = ledger.read(key)
                record = entries[key.digest].record
                records[key.digest] = self._asked(record, pending[handle].name, not answers)
            records = _decided(records, answers)
            for digest, record in records.items():
                ledger.write(entries[digest], record)
            for digest in self._seen.keys() - records.keys() - self._running:
                self._close(ledger, self._seen[digest])
            self._seen = {key.digest: key for key in keys.values()}
            self._delivered = set()

            shown = {handle: records[key.digest] for handle, key in keys.items()}
            asks = {rules.ask_id(record): pending[handle] for handle, record in shown.items()}
            begun = frozenset(rules.ask_id(it) for it in shown.values() if rules.has_begun(it))
            decided = [it for handle in shown if (it := rules.answer(shown[handle], handle))]
            if len(decided) < len(shown):
                return Review(asks, None, begun)
            self._delivered = {keys[it.id].digest for it in decided if not it.approved}
            return Review(asks, decided, begun)

    def begin(self, call: ToolCall, *, is_allowed: bool) -> Act | str:
        """The act, if the tool must now run, and otherwise what to tell the model."""
        key = key_of(self._run, call)
        with self._lock:
            ledger = self._held()
            if key.digest in self._running:
                return rules.STILL_RUNNING
            if key.digest in self._unsaved:
                record = self._unsaved[key.digest].record
            else:
                entry = ledger.read(key)
                record = rules.claim(entry.record, call.name, _new_id(), is_allowed=is_allowed)
                ledger.write(entry, record)
            self._seen[key.digest] = key
            reply = rules.reply(record)
            (self._running if reply is None else self._delivered).add(key.digest)
            return Act(key, call, record) if reply is None else reply

    def finish(self, act: Act, outcome: Outcome, result: str) -> None:
        """Never raises: whatever becomes of the record, the caller is due the tool's own ending."""
        digest = act.key.digest
        with self._lock:
            self._running.discard(digest)
            self._unsaved[digest] = Act(
                act.key, act.call, rules.finish(act.record, outcome, result)
            )
            if outcome is Outcome.OK:  # An exception may never reach the model.
                self._delivered.add(digest)
            if self._ledger is not None:
                with suppress(Exception):
                    self._save(self._ledger, digest)
                return
        self.save_late()

    def end(self) -> None:
        """Changes no record: that a hold ended does not show that the framework has saved."""
        with self._lock:
            self._ledger = None

    def save_late(self) -> None:
        """Takes the run again for outcomes that came after the hold, or that the store refused."""
        with self._lock:
            failure = None
            for wait in _RETRY_WAITS_SECONDS:
                if not self._unsaved:
                    return
                time.sleep(wait)
                try:
                    with self._store.hold(self._run) as entries:
                        for digest in list(self._unsaved):
                            self._save(Ledger(self._run, entries), digest)
                except Exception as error:
                    failure = error
            for act in self._unsaved.values():
                self._warn(act, failure)
            self._unsaved.clear()

    def _asked(self, record: Record, name: str, may_repeat: bool) -> Record:
        """A review that carries answers is a client's request, and perhaps its retry."""
        if may_repeat and record.run.id in self._delivered - self._running:
            # The framework had the outcome, went on, and paused again: the model repeats the call.
            record = rules.close(record)
        return rules.ask(record, name, _new_id(), may_repeat=may_repeat)

    def _close(self, ledger: Ledger, key: Key) -> None:
        # A call that stays open is at worst answered from its record, so this fails no request.
        with suppress(StoreError):
            self._save(ledger, key.digest)
            entry = ledger.read(key)
            ledger.write(entry, rules.close(entry.record))

    def _save(self, ledger: Ledger, digest: str) -> None:
        if act := self._unsaved.get(digest):
            entry = ledger.read(act.key)
            stored = entry.record
            if rules.is_in_flight(stored) and rules.ask_id(stored) == rules.ask_id(act.record):
                ledger.write(entry, act.record)
            elif stored != act.record:
                self._warn(act, "a retry came first")
            del self._unsaved[digest]

    def _warn(self, act: Act, cause: object) -> None:
        approval = act.record.run.approval
        message = "call %s of run %s ended as %s, and stays on record as unknown: %s"
        outcome = approval and approval.outcome
        _LOG.warning(message, quote(act.call.id), quote(self._run), outcome, cause)

    def _held(self) -> Ledger:
        if self._ledger is None:
            raise BadParamsError(_ENDED)
        return self._ledger


def _new_id() -> str:
    """Drawn afresh for each ask, so that only the review which opens the ask can give it out."""
    return secrets.token_hex(16)


def _decided(records: dict[str, Record], answers: Sequence[Answer]) -> dict[str, Record]:
    digests = {rules.ask_id(record): digest for digest, record in records.items()}
    records = dict(records)
    for ask_id, approved, note in answers:
        is_typed = isinstance(ask_id, str) and isinstance(approved, bool)
        if not (is_typed and isinstance(note, str | None)):
            raise BadParamsError("an answer is an id, True or False, and a note or None")
        limits.check(note=note)
        if ask_id not in digests:
            message = f"no pending call has the id {quote(ask_id)}; show the run's asks again"
            raise RefusedError(Reason.APPROVAL_STALE, message)
        records[digests[ask_id]] = rules.decide(records[digests[ask_id]], approved, note)
    return records
