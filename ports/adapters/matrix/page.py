"""The tables for docs/frameworks.md, and the exchanges that their failing cells link to."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from frameworks import FRAMEWORKS, GATED, PLAIN, POSTGRES, Framework
from markup import table, with_parts
from verdicts import FAILING, Result, Verdicts

_MAX_LINE = 640
_MAX_LINES = 60
_FIRST_LINES = 16
_WORDS = {"pass": "pass", "fail": "**FAIL**", "advice": "advice", "skip": "skip"}
# Each run has other ports.
_PORT = re.compile(r"127\.0\.0\.1:\d+")


def with_tables(page: str, results: Mapping[str, Result]) -> str:
    """The page, with what stands between each pair of markers written afresh."""
    parts = {"summary": _summary(results), "checks": _checks(results)}
    return with_parts(page, parts, "docs/frameworks.md")


def exchange_name(case: str) -> str:
    return case.removeprefix("scenario/").replace("/", "-") + ".txt"


def abridged(case: Mapping[str, Any], exchange: str) -> str:
    """The failure and its exchange, less the middle of long lines and of long exchanges."""
    failure = case["failure"]
    facts = [
        f"{key}: {failure[key]}" for key in ("message", "expected", "actual") if key in failure
    ]
    lines = [_cut(line) for line in _PORT.sub("127.0.0.1:PORT", exchange).splitlines()]
    if (excess := len(lines) - _MAX_LINES) > 0:
        lines[_FIRST_LINES : _FIRST_LINES + excess] = [f"[{excess} lines left out]"]
    return "\n".join([f"{case['id']}: {case['title']}", *facts, "", *lines, ""])


def _cut(line: str) -> str:
    excess = len(line) - _MAX_LINE
    if excess <= 0:
        return line
    return f"{line[: _MAX_LINE // 2]} [{excess} characters left out] {line[-_MAX_LINE // 2 :]}"


def _summary(results: Mapping[str, Result]) -> str:
    def row(framework: Framework) -> list[str]:
        result = results[framework.name]
        before = {case: result[PLAIN.name][case] for case in result[GATED.name]}
        tallies = map(_tally, (before, result[GATED.name], result[POSTGRES.name]))
        return [f"[{framework.title}]({_folder(framework)}) {result['version']}", *tallies]

    plain = "With no guard of the application's"
    heads = ["Framework", plain, "With the gate", "Scenario 10 on PostgreSQL"]
    return table(heads, map(row, FRAMEWORKS))


def _tally(verdicts: Verdicts) -> str:
    counts = Counter(verdicts.values())
    kinds = [kind for kind in ("pass", "fail", "advice", "skip") if counts[kind] or kind == "fail"]
    return ", ".join(f"{counts[kind]} {kind}" for kind in kinds)


def _checks(results: Mapping[str, Result]) -> str:
    def cell(framework: Framework, case: str) -> str:
        verdict = results[framework.name][PLAIN.name][case]
        link = f"[{_WORDS[verdict]}]({_folder(framework)}/exchanges/{exchange_name(case)})"
        return link if verdict in FAILING else _WORDS[verdict]

    heads = [f"{it.title} {results[it.name]['version'].split()[0]}" for it in FRAMEWORKS]
    rows = {
        f"`{case.removeprefix('scenario/')}`": [cell(framework, case) for framework in FRAMEWORKS]
        for case in results[FRAMEWORKS[0].name][PLAIN.name]
    }
    passed = [name for name, cells in rows.items() if set(cells) == {"pass"}]
    others = [[name, *cells] for name, cells in rows.items() if name not in passed]
    return (
        table(["Check", *heads], others)
        + f"\nAll pass the other {len(passed)}: {', '.join(passed)}.\n"
    )


def _folder(framework: Framework) -> str:
    return f"../ports/adapters/{framework.name}"
