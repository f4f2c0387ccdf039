"""The shapes of what the agent is told, what it stores and what it answers."""

from collections.abc import Iterator
from typing import Any, Literal, NotRequired, TypedDict

Policy = Literal["allow", "refuse", "ask"]
Message = dict[str, Any]
Outcome = dict[str, Any]


class Tool(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]
    policy: Policy
    caps: NotRequired[dict[str, float]]


class Setup(TypedDict):
    """The params of `initialize`."""

    dir: str
    modelUrl: str
    toolUrl: str
    tools: list[Tool]
    delegate: NotRequired[str]


class Decision(TypedDict):
    callId: str
    approved: bool
    note: NotRequired[str]
    arguments: NotRequired[str]
    always: NotRequired[bool]


class Call(TypedDict):
    """One tool call; each optional member appears when the call gets that far."""

    id: str
    name: str
    arguments: str
    # Where it stands among the calls of its reply.
    place: NotRequired[int]
    decision: NotRequired[Decision]
    started: NotRequired[bool]
    child: NotRequired["Thread"]
    result: NotRequired[str]


class Thread(TypedDict):
    """One conversation with one model: the run's own, or a child's."""

    model: str
    messages: list[Message]
    # User messages that wait for the open turn to close.
    inbox: list[str]
    # The calls of the open turn.
    calls: list[Call]
    # `None` once the turn was cancelled.
    answer: NotRequired[str | None]


class Run(TypedDict):
    thread: Thread
    policy: dict[str, Policy]
    # The outcome of each message that had an id, or `None` until its turn ends.
    outcomes: dict[str, Outcome | None]
    # Names the latest pause. Call ids are the model's, and mean nothing without it.
    token: NotRequired[str]


def new_thread(model: str, inbox: list[str]) -> Thread:
    return {"model": model, "messages": [], "inbox": inbox, "calls": []}


def open_calls(thread: Thread) -> Iterator[Call]:
    """The calls that have no result yet, those of child agents included."""
    for call in thread["calls"]:
        if "result" not in call:
            yield call
            if "child" in call:
                yield from open_calls(call["child"])
