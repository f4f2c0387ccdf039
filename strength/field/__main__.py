"""Measures `proofrail check` on the field reports. See docs/strength.md."""

import argparse
import json
import shlex
import subprocess
import sys
import tomllib
from itertools import groupby
from pathlib import Path

from provider import Json

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results.json"


def check(proofrail: str, fault: str | None, *only: str) -> Json:
    """The report on the sound agent, or on one with that fault."""
    agent = [sys.executable, "-S", str(HERE / "serve.py"), *([fault] if fault else [])]
    command = [proofrail, "check", "--agent", shlex.join(agent), "--format=json", "--jobs=8"]
    command += [f"--only={case}" for case in only]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode not in (0, 1):
        sys.exit(f"{shlex.join(command)} gave no verdict:\n{ran.stdout}{ran.stderr}")
    report: Json = json.loads(ran.stdout)
    return report


def required(report: Json, *statuses: str) -> list[str]:
    cases = [case for case in report["cases"] if not case.get("advisory")]
    return [case["id"] for case in cases if case["status"] in statuses]


def catching_case(proofrail: str, fault: str, passed: list[str], hint: str | None) -> str | None:
    """A case that the sound agent passed and this one fails. An error is no catch."""
    # Later scenarios are the more varied, so they are tried first.
    scenarios = groupby(reversed(passed), key=lambda case: case.rpartition("/")[0])
    batches = [list(cases) for _, cases in scenarios]
    for batch in [[hint], *batches] if hint in passed else batches:
        failed = required(check(proofrail, fault, *batch), "fail")
        if case := next((it for it in failed if it in passed), None):
            return case
    return None


def main() -> int:
    reports = tomllib.loads((HERE / "reports.toml").read_text(encoding="utf-8"))["reports"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--proofrail", default=str(HERE.parents[1] / "target/debug/proofrail"))
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="PREFIX", help="try these and the stored cases"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--store", metavar="NAME", help="keep the results under this name")
    which.add_argument(
        "--hold",
        nargs="+",
        choices=reports,
        metavar="FAULT",
        help="only rerun the cases that last caught these faults, and fail if one no longer does",
    )
    arguments = parser.parse_args()
    if not Path(arguments.proofrail).is_file():
        parser.error(f"there is no {arguments.proofrail}; run cargo build first")

    stored = json.loads(RESULTS.read_bytes())
    hints = {name: case for it in stored.values() for name, case in it["caughtBy"].items() if case}
    if never := set(arguments.hold or []) - hints.keys():
        parser.error(f"no stored case catches {', '.join(sorted(never))}")
    only = [*arguments.only, *(hints[name] for name in arguments.hold or hints)]
    sound = check(arguments.proofrail, None, *(only if arguments.only or arguments.hold else []))
    passed, broken = required(sound, "pass"), required(sound, "fail", "error")
    print(f"The sound agent passes {len(passed)} required cases, and not these: {broken}")

    caught_by = {}
    for name in arguments.hold or reports:
        case = caught_by[name] = catching_case(arguments.proofrail, name, passed, hints.get(name))
        print(f"| {name} | {reports[name]['url']} | {case or 'MISSED'} |", flush=True)
    caught = sum(case is not None for case in caught_by.values())
    print(f"{caught} of {len(caught_by)} reports caught")
    if arguments.store:
        stored[arguments.store] = {
            "suite": sound["suite"],
            "soundAgent": {"passes": len(passed), "fails": broken},
            "only": arguments.only,
            "caughtBy": caught_by,
        }
        RESULTS.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
    return 1 if broken or (arguments.hold and caught < len(caught_by)) else 0


if __name__ == "__main__":
    sys.exit(main())
