"""What an application hands to the gate, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from proofrail_port.errors import PortError, quote

Arguments = str | Mapping[str, object]


class ToolCall(NamedTuple):
    """A call as the framework has it. Arguments compare as JSON values, as text or as a mapping."""

    id: str
    name: str
    arguments: Arguments


class Answer(NamedTuple):
    """A person's decision on one call."""

    id: str
    approved: bool
    note: str | None = None


@dataclass(frozen=True)
class Review:
    """Where the calls of a pause stand."""

    asks: dict[str, ToolCall]
    """What to show the person, by the id that an answer must name. Ids cannot be guessed."""
    answers: list[Answer] | None
    """What to resume the framework with, by its own keys; `None` while a call is undecided."""
    begun: frozenset[str] = frozenset()
    """The ids in `asks` whose very call has begun before, which the person should be told."""


class RunBusyError(PortError):
    """Another process, thread or task holds the run. Nothing was changed."""

    def __init__(self, run: str) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return f"run {quote(self.run)} is being served elsewhere; try again when that has ended"
