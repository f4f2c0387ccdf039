"""The faults by name: each is a subclass of the sound agent with one bug."""

from faults import (
    crashes,
    gate,
    histories,
    inputs,
    outages,
    pauses,
    permits,
    replies,
    results,
    retries,
    siblings,
    stale,
    streams,
    transcript,
)
from faults.registry import FAULTS

__all__ = [
    "FAULTS",
    "crashes",
    "gate",
    "histories",
    "inputs",
    "outages",
    "pauses",
    "permits",
    "replies",
    "results",
    "retries",
    "siblings",
    "stale",
    "streams",
    "transcript",
]
