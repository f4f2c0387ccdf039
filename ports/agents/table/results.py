"""What is recorded of each agent, and what a failing cell needs before it is published."""

import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import NotRequired, TypedDict

from verdicts import FAILING, Report, verdicts_of

RUNS = 3
RUNS_OF_A_RACE = 10
PROMISERS = {"acp": "Promised by ACP.", "docs": "Promised by its docs.", "none": "Not promised."}


class Confirmation(TypedDict):
    trial: str
    saw: str
    control: str
    """An agent that passes the check, in which the same trial does not find the fault."""


class Cell(TypedDict):
    verdict: str
    """`pass`, `fail`, `advice` (an advisory check failed), `skip` or `error`."""
    advisory: NotRequired[bool]
    why: NotRequired[str]
    failed: NotRequired[int]
    runs: NotRequired[int]
    confirmation: NotRequired[Confirmation]


class Result(TypedDict):
    version: str
    suite: str
    """The digest of the suite that made the first run."""
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Finding:
    """An entry of findings.toml, which explains the members."""

    agents: list[str]
    checks: list[str]
    trial: str
    effect: str
    promised_by: str
    promise: str


def read_findings(text: str) -> list[Finding]:
    findings = []
    for number, entry in enumerate(tomllib.loads(text).get("finding", []), 1):
        try:
            finding = Finding(**entry)
        except TypeError as error:
            raise SystemExit(f"findings.toml, finding {number}: {error}") from error
        if not all(entry.values()) or finding.promised_by not in PROMISERS:
            raise SystemExit(
                f"findings.toml, finding {number}: no member may be empty, "
                f"and promised_by is one of {', '.join(PROMISERS)}"
            )
        findings.append(finding)
    return findings


def short(case: str) -> str:
    return case.removeprefix("scenario/")


def finding_of(findings: Sequence[Finding], agent: str, case: str) -> Finding | None:
    def covers(finding: Finding) -> bool:
        return any(fnmatchcase(short(case), pattern) for pattern in finding.checks)

    return next((it for it in findings if agent in it.agents and covers(it)), None)


def cells_of(report: Report) -> dict[str, Cell]:
    cases = {case["id"]: case for case in report["cases"]}
    cells: dict[str, Cell] = {}
    for name, verdict in verdicts_of(report).items():
        case, cell = cases[name], cells.setdefault(name, {"verdict": verdict})
        if case.get("advisory"):
            cell["advisory"] = True
        if why := case.get("reason") or case.get("failure", {}).get("message"):
            cell["why"] = why
        if verdict in FAILING:
            cell["failed"], cell["runs"] = 1, 1
    return cells


def having(cells: Mapping[str, Cell], *verdicts: str) -> list[str]:
    return [case for case, cell in cells.items() if cell["verdict"] in verdicts]


def is_race(cell: Cell) -> bool:
    return cell.get("failed") != cell.get("runs")


def one_for_each_fault(cells: Mapping[str, Cell], fault_of: Callable[[str], object]) -> list[str]:
    """The invariants make one fault fail many checks. Its first stands for them."""
    failing = having(cells, "fail")
    faults = [fault_of(case) or case for case in failing]
    return [case for index, case in enumerate(failing) if faults[index] not in faults[:index]]


def repeat(cells: dict[str, Cell], cases: list[str], rerun: Callable[[list[str]], Report]) -> None:
    """Runs these failing cells again, and those that prove to be races more often."""

    def is_due(cell: Cell) -> bool:
        return cell["runs"] < (RUNS_OF_A_RACE if is_race(cell) else RUNS)

    while due := [
        case for case in having(cells, *FAILING) if case in cases and is_due(cells[case])
    ]:
        again = cells_of(rerun(due))
        for case in due:
            if again[case]["verdict"] == "error":
                cells[case] = again[case]
            else:
                cells[case]["runs"] += 1
                cells[case]["failed"] += again[case]["verdict"] in FAILING


def objections(agent: str, result: Result, findings: Sequence[Finding]) -> Iterator[str]:
    """Why the result may not be published."""
    if not having(result["cells"], "pass", *FAILING):
        yield "nothing was judged"
    firsts = one_for_each_fault(result["cells"], partial(finding_of, findings, agent))
    for case, cell in result["cells"].items():
        if cell["verdict"] == "error":
            yield f"{case} ended in an error: {cell.get('why')}"
        elif case in firsts:
            finding = finding_of(findings, agent, case)
            if not finding:
                yield f"{case} fails, and findings.toml has no trial or statement for it"
            elif "confirmation" not in cell or cell["confirmation"]["trial"] != finding.trial:
                yield f"{case} fails, and the trial {finding.trial} has not confirmed it"
