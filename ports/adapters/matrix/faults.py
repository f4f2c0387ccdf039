"""Sorts a cell's failed checks into the distinct faults of `faults.toml`."""

import re
import tomllib
from dataclasses import dataclass

from frameworks import ADAPTERS, KEYS, Cell
from results import Result


@dataclass(frozen=True)
class Fault:
    name: str
    says: str
    failures: list[str]
    """Regular expressions, which are searched for in `NAME/COLUMN CASE: MESSAGE`."""
    acts: bool = False
    """Whether an act runs twice, or without its approval."""
    has_trial: bool = True
    """Whether `confirm` has a trial of this name."""


FAULTS = [
    Fault(name, **keys)
    for name, keys in tomllib.loads((ADAPTERS / "faults.toml").read_text()).items()
]


def _fault_of(cell: Cell, case: str, message: str) -> Fault | None:
    line = f"{cell.name} {case}: {message}"
    return next((it for it in FAULTS if any(re.search(one, line) for one in it.failures)), None)


def found(cell: Cell, result: Result) -> dict[str, list[str]]:
    """The failed cases, by the name of their fault."""
    cases: dict[str, list[str]] = {}
    for case, message in result.failed.items():
        if fault := _fault_of(cell, case, message):
            cases.setdefault(fault.name, []).append(case)
    return cases


def unexplained(cell: Cell, result: Result) -> list[str]:
    return [case for case, message in result.failed.items() if not _fault_of(cell, case, message)]


def untried(cell: Cell, result: Result) -> list[str]:
    """The faults whose trial has not been run on this cell. No trial's shop honours keys."""
    shown = {} if cell.column == KEYS else found(cell, result)
    tried = result.confirmed
    return [it.name for it in FAULTS if it.has_trial and it.name in shown and it.name not in tried]
