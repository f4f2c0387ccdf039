"""A trial says whether its fault showed, and what it saw."""

from collections.abc import Callable

from editor import Editor
from replies import Call, Reply

Finding = tuple[bool, str]
Trial = Callable[[Editor], Finding]


def transfer(ref: str, **more: object) -> Reply:
    return Reply(calls=(Call("transfer", {"ref": ref, **more}),))
