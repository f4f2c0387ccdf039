"""One tool call's way through the approval contract, as pure functions.

The contract allows a run one open approval, and frameworks pause for several. So each distinct
call has a contract run of its own. Its outcome answers every retry, for good. Only a new ask, which
a person approves, lets the call run again.
"""

from dataclasses import dataclass, replace

from proofrail_port.approval import continuation, rules
from proofrail_port.approval.model import Approval, Call, Decision, Outcome, Reason, Run, State
from proofrail_port.errors import RefusedError, quote
from proofrail_port.gate.model import Answer

NOT_APPROVED = "This call did not run: nobody has approved it with these arguments."
STILL_RUNNING = "This call is already running, and was not started again."
INTERRUPTED = "The call was cut short and may have taken effect. Find out before you repeat it."

_RAN_BEFORE = "This rejects a repeat. The same call was started earlier, with the outcome: "
_MAX_RESULT_BYTES = 262_144
_CUT = "\n[The rest of this result was not kept.]"


@dataclass(frozen=True)
class Record:
    """All that is known of one call. The run's id is the digest of the whole call."""

    run: Run
    earlier: Approval | None = None
    """The last approval under which the call ran, once a new ask has taken its place."""


def ask_id(record: Record) -> str:
    """The id of the latest ask."""
    return record.run.approval.call.call_id if record.run.approval else ""


def is_in_flight(record: Record) -> bool:
    """Whether the call has begun, and has no outcome yet."""
    return _state(record) is State.APPROVED and record.run.begun


def has_begun(record: Record) -> bool:
    """Whether the call has ever begun, under any ask."""
    return record.run.begun or record.earlier is not None


def ask(record: Record, name: str, new_id: str, *, may_repeat: bool) -> Record:
    """Opens an approval, unless one is open or this may be a retry of one that has ended."""
    run = record.run
    is_repeat = may_repeat and _state(record) is State.ANSWERED
    if not (run.approval is None or _has_lapsed(record) or is_repeat):
        return record
    asked = rules.request(run, Call(new_id, name, "gate", run.id), "ask", spent=False).run
    return Record(asked, run.approval if run.begun else record.earlier)


def decide(record: Record, approved: bool, note: str | None) -> Record:
    """A decision sent again changes nothing, so that a client can retry. Its reverse is stale."""
    approval = record.run.approval
    decision = Decision.APPROVED if approved else Decision.REFUSED
    if approval is None or approval.decision is decision:
        return record
    if approval.decision is not None:
        message = f"the ask {quote(ask_id(record))} was {approval.decision}, which is final"
        raise RefusedError(Reason.APPROVAL_STALE, message)
    return replace(record, run=rules.decide(record.run, approval.call, decision, note).run)


def answer(record: Record, handle: str) -> Answer | None:
    """What to resume the framework with. A rejected repeat must not hide that the call once ran."""
    approval = record.run.approval
    if approval is None or approval.decision is None:
        return None
    approved, note = approval.decision is Decision.APPROVED, approval.note
    if record.earlier and not approved:
        note = "\n".join(filter(None, [note, f"{_RAN_BEFORE}{record.earlier.outcome}."]))
    return Answer(handle, approved, note)


def claim(record: Record, name: str, new_id: str, *, is_allowed: bool) -> Record:
    """Begins the call if it may run. One that had begun lost its executor, and ends as unknown."""
    if is_allowed and not has_begun(record) and (not record.run.approval or _has_lapsed(record)):
        # Consent given in advance, recorded as an approval so that the result is kept too.
        record = decide(ask(record, name, new_id, may_repeat=False), approved=True, note=None)
    run = record.run
    if run.approval is None or run.approval.state is not State.APPROVED:
        return record
    if run.begun:
        return finish(record, Outcome.UNKNOWN, INTERRUPTED)
    return replace(record, run=rules.begin(run, run.approval.call, permitted=False).run)


def finish(record: Record, outcome: Outcome, result: str) -> Record:
    """Records the outcome, with the result cut to fit (APR-29)."""
    kept = result[: _MAX_RESULT_BYTES + 1].encode(errors="replace")
    if len(kept) > _MAX_RESULT_BYTES:
        kept = kept[: _MAX_RESULT_BYTES - len(_CUT)] + _CUT.encode()
    step = rules.finish(record.run, ask_id(record), outcome, kept.decode(errors="ignore"))
    return replace(record, run=step.run)


def reply(record: Record) -> str | None:
    """What the model is told in place of an execution, or `None` if the call has just begun."""
    if _state(record) is State.APPROVED:
        return None
    is_unused = _state(record) is State.ASKED or _has_lapsed(record)
    approval = record.earlier if is_unused else record.run.approval
    if approval is None:
        return NOT_APPROVED
    if approval.outcome is Outcome.OK:
        return approval.result or ""
    return continuation.render(record.run.marker, approval, ())


def close(record: Record) -> Record:
    """Notes that the framework has moved past a decided call. An unused approval lapses."""
    if _state(record) in (None, State.ASKED, State.ANSWERED):
        return record
    if is_in_flight(record):
        record = finish(record, Outcome.UNKNOWN, INTERRUPTED)
    elif _state(record) is State.APPROVED:
        record = finish(record, Outcome.NOT_RUN, "")
    return replace(record, run=rules.confirm(record.run, ask_id(record)).run)


def _state(record: Record) -> State | None:
    return record.run.approval.state if record.run.approval else None


def _has_lapsed(record: Record) -> bool:
    approval = record.run.approval
    fate = approval and (approval.decision, approval.outcome)
    return fate == (Decision.APPROVED, Outcome.NOT_RUN)
