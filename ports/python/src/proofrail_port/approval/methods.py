"""The `approval.*` methods: params decoded, the API called, the result encoded."""

from proofrail_port.approval.api import Approvals
from proofrail_port.approval.codec import read_call, usage_json, view_json
from proofrail_port.approval.model import Call, Decision, Outcome, Role, Unit
from proofrail_port.contracts import Contract
from proofrail_port.params import Members, any_value, array_of, boolean, integer, one_of, string
from proofrail_port.strict_json import Json, JsonObject


def _start(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "unit", "role", "marker")
    view = approvals.start(
        members.required("run", string),
        unit=members.required("unit", one_of(Unit)),
        role=members.required("role", one_of(Role)),
        marker=members.required("marker", string),
    )
    return view_json(view)


def _request(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "call", "policy", "idempotent", "expiresAt")
    view = approvals.request(
        members.required("run", string),
        members.required("call", read_call),
        members.required("policy", any_value) if "policy" in members else "ask",
        idempotent=members.defaulted("idempotent", boolean, False),
        expires_at=members.optional("expiresAt", integer),
    )
    return view_json(view)


def _decide(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "call", "decision", "note", "now")
    view = approvals.decide(
        members.required("run", string),
        members.required("call", read_call),
        members.required("decision", one_of(Decision)),
        members.optional("note", string),
        now=members.optional("now", integer),
    )
    return view_json(view)


def _begin(approvals: Approvals, params: Json) -> JsonObject:
    run, call, now = _call_at(params)
    return view_json(approvals.begin(run, call, now=now))


def _retry(approvals: Approvals, params: Json) -> JsonObject:
    run, call, now = _call_at(params)
    return view_json(approvals.retry(run, call, now=now))


def _key(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "callId")
    key = approvals.key(members.required("run", string), members.required("callId", string))
    return {"key": key}


def _settle(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "callId", "outcome", "note", "result")
    view = approvals.settle(
        members.required("run", string),
        members.required("callId", string),
        members.required("outcome", one_of(Outcome)),
        members.required("note", string),
        members.optional("result", string),
    )
    return view_json(view)


def _finish(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "callId", "outcome", "result")
    view = approvals.finish(
        members.required("run", string),
        members.required("callId", string),
        members.required("outcome", one_of(Outcome)),
        members.optional("result", string),
    )
    return view_json(view)


def _continue(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "callId", "index")
    text = approvals.continuation(
        members.required("run", string),
        members.required("callId", string),
        members.optional("index", array_of(string)) or (),
    )
    return {"text": text}


def _confirm(approvals: Approvals, params: Json) -> JsonObject:
    members = Members(params, "run", "callId")
    view = approvals.confirm(members.required("run", string), members.required("callId", string))
    return view_json(view)


def _count(approvals: Approvals, params: Json) -> JsonObject:
    return view_json(approvals.count(_only_run(params)))


def _end(approvals: Approvals, params: Json) -> JsonObject:
    return view_json(approvals.end(_only_run(params)))


def _checkpoint(approvals: Approvals, params: Json) -> JsonObject:
    return {"text": approvals.checkpoint(_only_run(params))}


def _restore(approvals: Approvals, params: Json) -> JsonObject:
    return view_json(approvals.restore(Members(params, "text").required("text", string)))


def _usage(approvals: Approvals, params: Json) -> JsonObject:
    report = approvals.usage(Members(params, "runs").required("runs", array_of(string)))
    runs: list[Json] = [
        {"run": usage.run, "unit": usage.unit, "usage": usage_json({usage.unit: usage.count})}
        for usage in report.runs
    ]
    return {"runs": runs, "total": usage_json(report.total)}


def _call_at(params: Json) -> tuple[str, Call, int | None]:
    members = Members(params, "run", "call", "now")
    run, call = members.required("run", string), members.required("call", read_call)
    return run, call, members.optional("now", integer)


def _only_run(params: Json) -> str:
    return Members(params, "run").required("run", string)


def _read_empty_config(value: Json, place: str) -> None:
    Members(value, place=place)


CONTRACT: Contract[None, Approvals] = Contract(
    read_config=_read_empty_config,
    open=lambda workspace, _config: Approvals(workspace),
    methods={
        "start": _start,
        "request": _request,
        "decide": _decide,
        "begin": _begin,
        "finish": _finish,
        "key": _key,
        "retry": _retry,
        "settle": _settle,
        "continue": _continue,
        "confirm": _confirm,
        "count": _count,
        "end": _end,
        "checkpoint": _checkpoint,
        "restore": _restore,
        "usage": _usage,
    },
)
