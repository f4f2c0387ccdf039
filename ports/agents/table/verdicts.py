"""What the table keeps of the harness's reports, and what it requires of them."""

from collections.abc import Iterator, Mapping
from typing import Any

Report = Mapping[str, Any]
Verdicts = dict[str, str]
"""By case id: `pass`, `fail`, `advice` (an advisory check failed), `skip` or `error`."""

FAILING = ("fail", "advice")


def verdicts_of(report: Report) -> Verdicts:
    def verdict(case: Mapping[str, Any]) -> str:
        if case["status"] in ("fail", "known-failure"):
            return "advice" if case.get("advisory") else "fail"
        return str(case["status"])

    return {case["id"]: verdict(case) for case in sorted(report["cases"], key=lambda it: it["id"])}


def faults(report: Report) -> Iterator[str]:
    """Why the harness does not hold a run, known failures apart."""
    found = list(report["problems"])
    for case in report["cases"]:
        if case["status"] == "error" or (case["status"] == "fail" and not case.get("advisory")):
            found.append(
                f"{case['id']}: {case.get('failure', {}).get('message', case.get('reason'))}"
            )
    yield from found or ([] if report["verdict"] == "held" else [report["verdict"]])


def changes(recorded: Verdicts, found: Verdicts) -> Iterator[str]:
    for case in sorted(recorded.keys() | found.keys()):
        if recorded.get(case) != found.get(case):
            yield f"{case} was {recorded.get(case, 'absent')} and is {found.get(case, 'absent')}"
