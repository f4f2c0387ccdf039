"""Judges the coding agents, and writes the table of docs/coding-agents.md."""

import argparse
import json
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import page
import verdicts
from agents import AGENTS, FOLDER, REPOSITORY
from confirming import Confirmer
from install import Failure, Installation
from markup import with_parts
from results import (
    Finding,
    Result,
    cells_of,
    finding_of,
    having,
    is_race,
    objections,
    one_for_each_fault,
    read_findings,
    repeat,
)
from runs import Runner
from verdicts import Report

RESULTS = FOLDER / "results.json"
LISTS = FOLDER / "known-failures"
FORMAT = 1


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 ports/agents/table", description=__doc__)
    add, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    mode("--first-run", type=Path, metavar="DIR", help="take DIR/NAME.json as the first run")
    mode("--newest", action="store_true", help="report what the newest releases change")
    mode("--hold", action="store_true", help="run once, and fail if a verdict has changed")
    mode("--check", action="store_true", help="run no agent; compare the docs with results.json")
    mode("--render", action="store_true", help="run no agent; write the docs from results.json")
    add("--only", action="append", choices=AGENTS, help="may be repeated")
    add(
        "--case",
        action="append",
        default=[],
        metavar="PREFIX",
        help="with --hold, run only these; with --first-run, run these anew",
    )
    add(
        "--proofrail", default="proofrail", metavar="PROGRAM", help="the harness (default: on PATH)"
    )
    options = parser.parse_args()
    options.only = [agent for agent in AGENTS if not options.only or agent in options.only]
    if not (options.check or options.render or shutil.which(options.proofrail)):
        parser.error(f"there is no program {options.proofrail!r}; install it or give --proofrail")
    for agent in options.only if options.first_run else ():
        if not (options.first_run / f"{agent}.json").is_file():
            parser.error(f"there is no report {options.first_run / agent}.json")
    return options


def measure(
    runner: Runner,
    agent: str,
    findings: Sequence[Finding],
    first_run: Path | None = None,
    again: Sequence[str] = (),
) -> Result:
    version = runner.version(agent)
    first = read_report(first_run / f"{agent}.json") if first_run else runner.whole(agent)
    if first["problems"]:
        raise Failure("; ".join(first["problems"]))

    def rerun(cases: list[str]) -> Report:
        print(f"{agent}: running {', '.join(cases)}", flush=True)
        report = runner.check(agent, cases)
        was, now = ((it["subject"], it["suite"]["version"]) for it in (first, report))
        if was != now:
            raise Failure(f"the first run was of {was}, and this is of {now}")
        return report

    cells = cells_of(first)
    if first_run:
        # One case at least, to show that the report is of this agent and suite.
        due = [it for it in runner.cases() if it not in cells or it.startswith(tuple(again))]
        due = due + having(cells, "error") or having(cells, "pass")[:1]
        cells = dict(sorted((cells | cells_of(rerun(due))).items()))
    repeat(cells, one_for_each_fault(cells, partial(finding_of, findings, agent)), rerun)
    counts = (f"{len(having(cells, it))} {it}" for it in ("pass", "fail", "advice", "skip"))
    print(f"{agent} {version}: {', '.join(counts)}", flush=True)
    return {"version": version, "suite": first["suite"]["digest"], "cells": cells}


def read_report(file: Path) -> Report:
    try:
        report = json.loads(file.read_text())
        return {key: report[key] for key in ("subject", "suite", "problems", "cases")}
    except (ValueError, KeyError, TypeError) as error:
        raise Failure(f"{file} is not a report of `proofrail check`: {error!r}") from error


def record(
    runner: Runner,
    options: argparse.Namespace,
    results: dict[str, Result],
    findings: Sequence[Finding],
) -> Iterator[str]:
    """Puts into `results` each agent that may be published, and says why the others may not."""
    measured = {}
    for agent in options.only:
        try:
            measured[agent] = measure(runner, agent, findings, options.first_run, options.case)
        except Failure as failure:
            yield f"{agent}: {failure}"
    confirmer = Confirmer(results | measured, runner.trial)
    for agent, result in measured.items():
        found = []
        for case in one_for_each_fault(result["cells"], partial(finding_of, findings, agent)):
            if finding := finding_of(findings, agent, case):
                print(f"{agent}: confirming {case}", flush=True)
                confirmation = confirmer.confirm(agent, case, finding.trial)
                if isinstance(confirmation, str):
                    found.append(confirmation)
                else:
                    result["cells"][case]["confirmation"] = confirmation
        if any(it["cells"].keys() > result["cells"].keys() for it in measured.values()):
            found.append("its first run lacks checks that another agent's has")
        found += objections(agent, result, findings)
        yield from (f"{agent}: {it}" for it in found)
        if not found:
            results[agent] = result
            write(results, findings)


def report_newest(
    runner: Runner, agent: str, recorded: Result, findings: Sequence[Finding]
) -> None:
    def words(result: Result) -> dict[str, str]:
        return {
            case: cell["verdict"] + (" in some runs" if is_race(cell) else "")
            for case, cell in result["cells"].items()
        }

    result = measure(runner, agent, findings)
    print(f"{agent}: the table has {recorded['version']}, and the newest is {result['version']}")
    for line in list(verdicts.changes(words(recorded), words(result))) or ["no verdict changed"]:
        print(f"{agent}: {line}", flush=True)


def hold(runner: Runner, agent: str, recorded: Result, only: Sequence[str] = ()) -> Iterator[str]:
    """A race can go either way, so it is not run. A pass that became a skip is a change."""
    cells = {
        case: it for case, it in recorded["cells"].items() if case.startswith(tuple(only) or "")
    }
    races = [case for case in having(cells, "fail") if is_race(cells[case])]
    cases = [case for case in cells if case not in races] if races or only else []
    report = runner.check(agent, cases, f"--known-failures={LISTS / agent}.txt")
    counts = ", ".join(f"{count} {kind}" for kind, count in report["summary"].items() if count)
    print(f"{agent}: {counts}; races left out: {', '.join(races) or 'none'}", flush=True)
    yield from verdicts.faults(report)
    found = cells_of(report)
    for case in having(cells, "pass", "fail"):
        if case not in races and (case not in found or found[case]["verdict"] == "skip"):
            yield f"{case} is no longer judged: {found[case]['why'] if case in found else 'gone'}"


def generated(results: Mapping[str, Result], findings: Sequence[Finding]) -> dict[Path, str]:
    results = dict(sorted(results.items()))
    files = {
        LISTS / f"{agent}.txt": page.known_failures(agent, it) for agent, it in results.items()
    }
    files[RESULTS] = json.dumps({"format": FORMAT, "agents": results}, indent=1) + "\n"
    for name, parts in (
        ("README.md", {"coding-agents": page.headline(results, findings)}),
        ("docs/coding-agents.md", page.parts(results, findings)),
    ):
        files[REPOSITORY / name] = with_parts((REPOSITORY / name).read_text(), parts, name)
    return files


def write(results: Mapping[str, Result], findings: Sequence[Finding]) -> None:
    for file, text in generated(results, findings).items():
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)


def without_agents(
    results: Mapping[str, Result], findings: Sequence[Finding], writes: bool
) -> Iterator[str]:
    found = [
        f"{agent}: {it}" for agent in results for it in objections(agent, results[agent], findings)
    ]
    yield from found
    if found:
        return
    if writes:
        write(results, findings)
    for file, text in generated(results, findings).items():
        if not file.exists() or file.read_text() != text:
            yield f"{file.relative_to(REPOSITORY)} does not match the results; run with --render"


def problems(options: argparse.Namespace) -> Iterator[str]:
    results: dict[str, Result] = json.loads(RESULTS.read_text())["agents"]
    findings = read_findings((FOLDER / "findings.toml").read_text())
    runner = Runner(options.proofrail, Installation(options.newest))
    if options.check or options.render:
        yield from without_agents(results, findings, writes=options.render)
    elif options.newest or options.hold:
        for agent in options.only:
            try:
                if agent not in results:
                    yield f"{agent}: results.json has no run to compare with"
                elif options.newest:
                    report_newest(runner, agent, results[agent], findings)
                else:
                    yield from (
                        f"{agent}: {it}" for it in hold(runner, agent, results[agent], options.case)
                    )
            except Failure as failure:
                yield f"{agent}: {failure}"
    else:
        yield from record(runner, options, results, findings)


def main() -> int:
    status = 0
    try:
        for problem in problems(parse()):
            print(f"FAIL {problem}", flush=True)
            status = 1
    except Failure as failure:
        sys.exit(f"table: {failure}")
    return status


if __name__ == "__main__":
    sys.exit(main())
