"""A request of the AI SDK's `useChat`, as plain JSON. These are pure functions."""

from dataclasses import dataclass, field

from proofrail_port.errors import BadParamsError
from proofrail_port.gate.integrations import history
from proofrail_port.gate.integrations.history import Json
from proofrail_port.gate.model import Answer, ToolCall


@dataclass
class Request:
    """What a client asks for."""

    has_message: bool
    messages: list[Json] = field(default_factory=list)
    """For the framework: they have no decisions, and each of their calls has a result."""
    answers: list[Answer] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    unanswered: list[int] = field(default_factory=list)
    """The places in `calls` of those with no result in the message that the response continues."""


def read_request(body: Json, by: str | None) -> Request:
    """Raises `BadParamsError` for a body that is not in the AI SDK's form."""
    try:
        return _read_request(body["messages"], by)
    except (AttributeError, KeyError, TypeError) as error:
        raise BadParamsError("its messages are not in the AI SDK's form") from error


def _read_request(messages: list[Json], by: str | None) -> Request:
    request = Request(has_message=bool(messages) and messages[-1]["role"] == "user")
    for message in messages:
        is_last, parts = message is messages[-1], []
        for part in message["parts"]:
            if "toolCallId" not in part or part.get("providerExecuted"):
                parts.append(part)
            elif part["state"] != "input-streaming":  # A call that was cut short was never made.
                if part["state"] == "approval-responded" and (is_last or request.has_message):
                    request.answers.append(_answer(part["approval"], by))
                if is_last and not _has_result(part) and part["state"] != "output-denied":
                    request.unanswered.append(len(request.calls))
                request.calls.append(_call(part))
                parts.append(_with_result(part))
        if any(part["type"] != "step-start" for part in parts):
            request.messages.append({**message, "parts": parts})
    return request


def _call(part: Json) -> ToolCall:
    kind, approval = part["type"], part.get("approval") or {}
    name = part["toolName"] if kind == "dynamic-tool" else kind.removeprefix("tool-")
    if not (isinstance(name, str) and isinstance(part["toolCallId"], str)):
        raise BadParamsError("a call's id and name must be strings")
    arguments = approval.get("inputSchemaInput", part.get("input")) or {}
    return ToolCall(part["toolCallId"], name, arguments)


def _has_result(part: Json) -> bool:
    return part["state"] in ("output-available", "output-error") and not part.get("preliminary")


def _with_result(part: Json) -> Json:
    if _has_result(part):
        return {name: value for name, value in part.items() if name != "approval"}
    rest = {name: part[name] for name in part.keys() - {"approval", "output", "preliminary"}}
    return {**rest, "state": "output-error", "errorText": history.NOT_RUN}


def _answer(approval: Json, by: str | None) -> Answer:
    ask, is_approved = approval.get("id"), approval.get("approved")
    if not (isinstance(ask, str) and isinstance(is_approved, bool)):
        raise BadParamsError("an approval needs its id, and approved must be true or false")
    return Answer(ask, is_approved, approval.get("reason") or None, approval.get("editedArgs"), by)
