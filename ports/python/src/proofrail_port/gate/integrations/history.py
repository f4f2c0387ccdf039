"""Makes a history agree with the acts on record, whoever kept it. These are pure functions.

An integration splits its framework's messages into items, and joins the mended items again.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from proofrail_port.approval.continuation import inert
from proofrail_port.errors import BadParamsError
from proofrail_port.gate import rules, values
from proofrail_port.gate.keys import key_of
from proofrail_port.gate.model import Reply, ToolCall
from proofrail_port.gate.record import Record

Json = dict[str, Any]

WAITING = "This call waits for a decision, and has not run."
NOT_RUN = "This call did not run."
NUDGE = "[The gate resumes this conversation.]"
"""A user's message that starts a framework's turn. Neither the model nor the client gets it."""

_REPLAY_ID = re.compile("gate-[0-9a-f]{24}")
_NOTE = "A note from the server."
_MISSING = "The next calls were started in this conversation, and were missing from its history."
_UNRECORDED = "No execution of these calls is on record, so their results above are unverified."
_MAX_NOTED = 20
_MAX_NOTED_TEXT = 4000
_CUT = "\n[The rest is left out here.]"


@dataclass(frozen=True)
class Calls:
    """A message of the model's. Once mended, a call that must be left out is `None`.

    `native` is `None` for calls that the gate has put back.
    """

    native: Any
    calls: Sequence[ToolCall | None]


@dataclass(frozen=True)
class Result:
    """A tool's result as the framework has it."""

    native: Any
    call_id: str
    text: str


@dataclass(frozen=True)
class Said:
    """Any other message or part. A user's has its text."""

    native: Any
    user_text: str | None = None
    is_summary: bool = False
    """Whether a compaction has put it in place of earlier messages."""


@dataclass(frozen=True)
class Answered:
    """The one result of a call: the gate's `reply`, or else `native` under the call's id."""

    call: ToolCall
    native: Any
    reply: Reply | None


@dataclass(frozen=True)
class Note:
    """What the gate adds, as a user's message."""

    text: str


Item = Calls | Result | Said
Mended = Calls | Answered | Said | Note


class Reasoning(NamedTuple):
    """A block of the model's reasoning that its provider has signed, and wants back."""

    id: str
    text: str
    signature: str


class Fate(NamedTuple):
    """A call's act, and the call with the arguments that the act has."""

    record: Record
    call: ToolCall


def is_replay(call_id: object) -> bool:
    """Whether the gate made this call, in the model's place, to have the framework run an act."""
    return isinstance(call_id, str) and _REPLAY_ID.fullmatch(call_id) is not None


def calls_in(items: Iterable[Item]) -> list[ToolCall]:
    """The model's calls, in order."""
    return [call for item in items if isinstance(item, Calls) for call in item.calls if call]


def arguments_text(call: ToolCall) -> str:
    """A call's arguments as JSON text."""
    if isinstance(call.arguments, str):
        return call.arguments
    return json.dumps(values.plain_arguments(call.arguments))


def reply_of(record: Record) -> Reply:
    """What the model and the client are told of an act."""
    if record["state"] == "asked":
        return rules.plain_reply(WAITING, "asked")
    if record["state"] in ("approved", "lapsed"):
        return rules.plain_reply(NOT_RUN, record["state"])
    if record["state"] == "unknown" and "result" not in record:
        record = {**record, "result": rules.INTERRUPTED}
    return rules.reply(record, record["callId"])


class Book:
    """A run's acts as they stood at one moment, oldest first."""

    def __init__(self, run: str, records: Sequence[Record], seen: Iterable[ToolCall] = ()) -> None:
        self.records = records
        self._run = run
        self._by_id = {record["id"]: record for record in records}
        self._edits = {it["editedTo"]: it["edit"] for it in records if "editedTo" in it}
        self._seen = defaultdict[str, list[ToolCall]](list)
        for call in seen:
            self._seen[call.id].append(call)

    def call_of(self, record: Record) -> ToolCall | None:
        """An act's very call. Masked arguments come from a history, if their digest is right."""
        kept = self._edits.get(record["id"], record.get("arguments", ""))
        candidates = [ToolCall(record["callId"], record["tool"], kept)]
        candidates += self._seen.get(record["callId"], ())
        wanted = rules.split_id(record["id"])[0]
        return next((call for call in candidates if self._digest(call) == wanted), None)

    def fates(self, calls: Sequence[ToolCall]) -> list[Fate | None]:
        """Each call's act. Models reuse ids, so the latest call gets the latest act that fits."""
        by_digest = defaultdict[str | None, list[Record]](list)
        for record in self.records:
            by_digest[rules.split_id(record["id"])[0]].append(record)
        found: list[Record | None] = [None] * len(calls)
        for index in reversed(range(len(calls))):
            if equal := by_digest.get(self._digest(calls[index])):
                found[index] = self._effective(equal.pop() if len(equal) > 1 else equal[0])
        # A client or a framework may have changed the arguments.
        taken = {record["id"] for record in found if record}
        left = defaultdict[tuple[str, str], list[Record]](list)
        for record in self.records:
            if record["id"] not in taken and record["state"] != "edited":
                left[record["callId"], record["tool"]].append(record)
        for index in reversed(range(len(calls))):
            if found[index] is None and (alike := left.get(calls[index][:2])):
                found[index] = alike.pop()
        return [it and self._fate(it, call) for it, call in zip(found, calls, strict=True)]

    def _fate(self, record: Record, call: ToolCall) -> Fate:
        is_same = self._digest(call) == rules.split_id(record["id"])[0]
        return Fate(record, call if is_same else self.call_of(record) or call)

    def _effective(self, record: Record) -> Record:
        return self._by_id.get(record.get("editedTo", ""), record)

    def _digest(self, call: ToolCall) -> str | None:
        with suppress(BadParamsError):
            return key_of(self._run, call).digest
        return None


def mend(items: Sequence[Item], book: Book, fresh: Mapping[str, str]) -> list[Mended]:
    """Gives each call the arguments of its act and one result, which follows it at once.

    `fresh` has the acts whose result the framework itself has just made, with the call id under
    which it did. Those are kept, since they may hold more than text.
    """
    results = results_by_call(items)
    replayed = {it.call_id: it for it in items if isinstance(it, Result) and is_replay(it.call_id)}
    fates = iter(book.fates([call for call in calls_in(items) if not is_replay(call.id)]))
    mended: list[Mended] = []
    for at, item in enumerate(items):
        if isinstance(item, Said) and item.user_text != NUDGE:
            mended.append(item)
        if not isinstance(item, Calls):
            continue
        ids = [call and call.id for call in item.calls]
        answers: list[Answered | None] = []
        for call in item.calls:
            answer = None
            if call and not is_replay(call.id):
                own, fate = results.get((at, call.id), []), next(fates)
                if call.id:  # No result can name a call that has no id.
                    answer = _answer(call, fate, own, ids.count(call.id) == 1, replayed, fresh)
            answers.append(answer)
        mended.append(Calls(item.native, [it.call if it else None for it in answers]))
        mended += filter(None, answers)
    return mended


def unrecorded(items: Sequence[Item], book: Book, foreign: Collection[str]) -> list[ToolCall]:
    """The calls that have a result and no act, but for those of tools that run elsewhere."""
    answered = {it.call_id for it in items if isinstance(it, Result) and NOT_RUN not in it.text}
    calls = [call for call in calls_in(items) if not is_replay(call.id)]
    bare = (call for call, fate in zip(calls, book.fates(calls), strict=True) if fate is None)
    return [call for call in bare if call.id in answered and call.name not in foreign]


def for_model(
    mended: Sequence[Mended], items: Sequence[Item], book: Book, doubted: Sequence[ToolCall]
) -> list[Mended]:
    """Adds what the history lacks or cannot prove, ahead of the user's last message."""
    calls = [call for call in calls_in(items) if not is_replay(call.id)]
    told = {fate.record["id"] for fate in book.fates(calls) if fate}
    missing = [it for it in book.records if rules.has_started(it) and it["id"] not in told]
    if any(isinstance(it, Said) and it.is_summary for it in items):
        # The model has had these results, and putting them back would undo the compaction.
        missing = [
            it for it in missing if not (it.get("closed") and it["state"] in ("ok", "error"))
        ]
    restored = list(map(_restored, missing[-_MAX_NOTED:]))
    lines = [_UNRECORDED, inert([it.id[:100] for it in doubted[-_MAX_NOTED:]])] if doubted else []
    lines += [_MISSING] if missing else []
    if len(missing) > _MAX_NOTED:
        lines.append(f"So were {len(missing) - _MAX_NOTED} earlier ones.")
    added: list[Mended] = [Note("\n".join([_NOTE, *lines]))] if lines else []
    if restored:
        added += [Calls(None, [it.call for it in restored]), *restored]
    users = (
        at for at, it in enumerate(mended) if isinstance(it, Said) and it.user_text is not None
    )
    place = max(users, default=len(mended))
    return list(_with_own_ids([*mended[:place], *added, *mended[place:]]))


def results_by_call(items: Sequence[Item]) -> dict[tuple[int, str], list[Result]]:
    """By a message's place and a call's id. A result belongs to the nearest call before it."""
    owners: dict[str, int] = {}
    results = defaultdict[tuple[int, str], list[Result]](list)
    for at, item in enumerate(items):
        if isinstance(item, Calls):
            owners.update((call.id, at) for call in item.calls if call)
        elif isinstance(item, Result) and item.call_id in owners:
            results[owners[item.call_id], item.call_id].append(item)
    return results


def _answer(
    call: ToolCall,
    fate: Fate | None,
    own: Sequence[Result],
    has_own_id: bool,
    replayed: Mapping[str, Result],
    fresh: Mapping[str, str],
) -> Answered:
    native = own[0].native if own and has_own_id else None
    if fate is None:
        return Answered(call, native, None if native else rules.plain_reply(NOT_RUN, "lapsed"))
    made_under = fresh.get(fate.record["id"])
    if made_under and made_under in replayed:
        return Answered(fate.call, replayed[made_under].native, None)
    if made_under == call.id and native:
        return Answered(fate.call, own[-1].native, None)
    return Answered(fate.call, native, reply_of(fate.record))


def _restored(record: Record) -> Answered:
    """The id is made from the act's, since the history may use the call's own for another."""
    arguments, reply = record.get("arguments", ""), reply_of(record)
    is_usable = len(arguments) <= _MAX_NOTED_TEXT and isinstance(values.comparable(arguments), dict)
    call = ToolCall(f"act-{record['id']}", record["tool"], (is_usable and arguments) or "{}")
    if len(reply.text) > _MAX_NOTED_TEXT:
        reply = rules.plain_reply(reply.text[:_MAX_NOTED_TEXT] + _CUT, reply.state)
    return Answered(call, None, reply)


def _with_own_ids(mended: Sequence[Mended]) -> Iterator[Mended]:
    """Providers refuse an id that is used twice, and LangChain leaves the later call out."""
    used: set[str] = set()
    repeats = Counter[str]()

    def own(call: ToolCall) -> ToolCall:
        free = call.id
        while free in used:
            repeats[call.id] += 1
            free = f"{call.id}_{repeats[call.id]}"
        used.add(free)
        return call._replace(id=free)

    renamed: Iterator[ToolCall] = iter(())
    for item in mended:
        if isinstance(item, Calls):
            calls = [call and own(call) for call in item.calls]
            renamed = filter(None, calls)
            yield Calls(item.native, calls)
        elif isinstance(item, Answered):
            yield Answered(next(renamed), item.native, item.reply)
        else:
            yield item
