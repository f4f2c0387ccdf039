"""The generated text: the parts of the page, the README's headline and the known failures."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from agents import AGENTS
from markup import table
from results import PROMISERS, Cell, Finding, Result, finding_of, having, is_race, short
from verdicts import FAILING

Results = Mapping[str, Result]
_NO_RUN = "No run is recorded yet.\n"


def headline(results: Results, findings: Sequence[Finding]) -> str:
    def row(agent: str) -> list[str]:
        cells = results[agent]["cells"]
        required = {case: cell for case, cell in cells.items() if not cell.get("advisory")}
        passed, failed = having(required, "pass"), having(required, "fail")
        of_cases = [finding_of(findings, agent, case) for case in failed]
        found = [it for it in findings if it in of_cases]
        promised = [it for it in found if it.promised_by != "none"]
        unmet = set(having(required, "skip")) & _met(results)
        counts = (passed, failed, found, promised, unmet)
        return [_named(agent, results), *(str(len(it)) for it in counts)]

    heads = ["Agent", "Pass", "Fail", "Faults", "Of those, promised by ACP or its docs", "Not met"]
    return table(heads, map(row, results)) if results else _NO_RUN


def parts(results: Results, findings: Sequence[Finding]) -> dict[str, str]:
    if not results:
        return dict.fromkeys(("summary", "checks", "faults", "advice", "not-met"), _NO_RUN)
    return {
        "summary": headline(results, findings),
        "checks": _grid(results, is_advisory=False),
        "faults": "\n".join(_faults(results, findings)) or "No required check fails.\n",
        "advice": _grid(results, is_advisory=True),
        "not-met": _not_met(results),
    }


def known_failures(agent: str, result: Result) -> str:
    lines = [f"# {AGENTS[agent].title} {result['version']}. Written by ports/agents/table."]
    for case in having(result["cells"], "fail"):
        cell = result["cells"][case]
        race = f"# A race, which --hold leaves out: {case} failed {_rate(cell)} runs."
        lines.append(race if is_race(cell) else case)
    return "\n".join(lines) + "\n"


def _met(results: Results) -> set[str]:
    """The checks that were judged on some agent."""
    return {case for it in results.values() for case in having(it["cells"], "pass", *FAILING)}


def _grid(results: Results, is_advisory: bool) -> str:
    rows = {}
    for case in sorted(_met(results)):
        cells = [result["cells"].get(case) for result in results.values()]
        if any(cell and cell.get("advisory") for cell in cells) == is_advisory:
            rows[_check(case)] = [_word(cell) for cell in cells]
    passed = [check for check, words in rows.items() if set(words) == {"pass"}]
    others = [[check, *words] for check, words in rows.items() if check not in passed]
    heads = ["Check", *(AGENTS[agent].title for agent in results)]
    blocks = [table(heads, others)] if others else []
    blocks += [f"Every agent passes the other {len(passed)}.\n"] if passed else []
    return "\n".join(blocks)


def _word(cell: Cell | None) -> str:
    if not cell:
        return "not run"
    word = {"pass": "pass", "fail": "**FAIL**", "advice": "advice", "skip": "not met"}
    return word[cell["verdict"]] + (f" in {_rate(cell)}" if is_race(cell) else "")


def _faults(results: Results, findings: Sequence[Finding]) -> Iterator[str]:
    for finding in findings:
        rows = []
        for agent, result in results.items():
            cells = result["cells"]
            cases = [
                it for it in having(cells, "fail") if finding_of(findings, agent, it) is finding
            ]
            if cases and (seen := cells[cases[0]].get("confirmation")):
                failed = [_checks(cases), _rate(cells[cases[0]])]
                confirmed = [_text(seen["saw"]), AGENTS[seen["control"]].title]
                rows.append([_named(agent, results), *failed, *confirmed])
        if rows:
            heads = [
                "Agent",
                "Checks",
                "Runs of the first that failed",
                f"The trial `{finding.trial}`",
                "It clears",
            ]
            promise = f"**{PROMISERS[finding.promised_by]}** {finding.promise.strip()}"
            yield f"{finding.effect.strip()}\n{promise}\n\n{table(heads, rows)}"


def _not_met(results: Results) -> str:
    """A row for each reason and each set of agents that it holds for."""
    agents: dict[tuple[str, str], list[str]] = defaultdict(list)
    for agent, result in results.items():
        for case in having(result["cells"], "skip"):
            agents[result["cells"][case]["why"], case].append(AGENTS[agent].title)
    rows: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (why, case), titles in agents.items():
        rows["All" if len(titles) == len(results) else ", ".join(titles), why].append(case)
    return table(
        ["Agents", "Reason", "Checks"],
        ([who, _text(why), _checks(cases)] for (who, why), cases in sorted(rows.items())),
    )


def _checks(cases: list[str]) -> str:
    if len(cases) <= 8:
        return ", ".join(map(_check, sorted(cases)))
    scenarios = sorted({case.split("/")[1] for case in cases})
    return f"{len(cases)}, of the scenarios {', '.join(scenarios)}"


def _check(case: str) -> str:
    return f"`{short(case)}`"


def _rate(cell: Cell) -> str:
    return f"{cell['failed']} of {cell['runs']}"


def _named(agent: str, results: Results) -> str:
    return f"{AGENTS[agent].title} {_text(results[agent]['version'])}"


def _text(words: str) -> str:
    """Words that may quote an agent, as plain text for a table's cell."""
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(words.split()))
