"""The faults by name: each is a subclass of the sound session with one bug."""

from faults import cancels, compaction, crashes, outcomes, permits, questions, shell
from faults.registry import FAULTS

__all__ = [
    "FAULTS",
    "cancels",
    "compaction",
    "crashes",
    "outcomes",
    "permits",
    "questions",
    "shell",
]
