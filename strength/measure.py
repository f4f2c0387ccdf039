"""Measures the suite and the explorer on the seeded faults. See docs/strength.md."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import patches
from patches import Fault

PROOFRAIL = Path(os.environ.get("PROOFRAIL_BIN", patches.TARGET / "debug/proofrail"))
WANTED_YIELD = 0.9
WANTED_MEDIAN_STEPS = 8


def proofrail(verb: str, port: Sequence[str], *more: str) -> subprocess.CompletedProcess[str]:
    """Runs `check` or `explore` to a verdict."""
    command = [str(PROOFRAIL), verb, "--port", shlex.join(port), *more]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode not in (0, 1):
        sys.exit(f"{shlex.join(command)} gave no verdict:\n{ran.stdout}{ran.stderr}")
    return ran


def check(port: Sequence[str], *flags: str) -> dict[str, Any]:
    """Each selected case's result, by id."""
    report = json.loads(proofrail("check", port, "--format", "json", *flags).stdout)
    return {case["id"]: case for case in report["cases"]}


def status_of(result: dict[str, Any]) -> str:
    """An exception in planted code, or a store error under a vector, would fail any case."""
    failure = result.get("failure", {})
    has_bad_store = "error 2 " in failure.get("actual", "") and "scenario/" not in result["id"]
    has_crashed = has_bad_store or "Traceback" in failure.get("stderr", "")
    return "crash" if has_crashed else str(result["status"])


def prove(language: str, faults: Sequence[Fault], *flags: str) -> bool:
    """Whether each fault's case passes without it, and fails with it."""
    only = {f"--only={it.case}" for it in faults}
    sound = check(patches.sound_command(language), *flags, *only)
    caught = 0
    for fault in faults:
        result = check(fault.command, *flags, "--only", fault.case)[fault.case]
        statuses = (sound[fault.case]["status"], status_of(result))
        is_caught = statuses == ("pass", "fail")
        caught += is_caught
        verdict = (
            "caught" if is_caught else "NOT SHOWN: {} without it, {} with it".format(*statuses)
        )
        print(f"| {language} | {fault.what} | `{fault.case}` | {verdict} |", flush=True)
    print(f"{language}: {caught} of {len(faults)} patches caught")
    return caught == len(faults)


def steps_to_show(fault: Fault, seed: int) -> int | None:
    """The length of the explorer's vector, if it writes one that tells this port from the sound."""
    with tempfile.TemporaryDirectory() as out:
        # A contract's sequences are the same whether or not the others are explored.
        contract = fault.case.partition("/")[0]
        proofrail(
            "explore", fault.command, f"--contract={contract}", f"--seed={seed}", "--out", out
        )
        for file in Path(out).rglob("*.json"):
            ports = (fault.command, patches.sound_command(fault.language))
            statuses = [
                status_of(case) for it in ports for case in check(it, "--vectors", out).values()
            ]
            if statuses == ["fail", "pass"]:
                return len(json.loads(file.read_bytes())["steps"])
    return None


def explore(language: str, faults: Sequence[Fault], seed: int) -> bool:
    """Whether the explorer meets its targets. A fault that takes a scenario is out of its reach."""
    distinct = {
        (it.file, it.old, it.new): it for it in faults if not it.case.startswith("scenario/")
    }
    lengths = []
    for fault in distinct.values():
        steps = steps_to_show(fault, seed)
        lengths += [steps] if steps else []
        outcome = f"{steps} steps" if steps else "MISSED"
        print(f"| {language} | {fault.what} | `{fault.case}` | {outcome} |", flush=True)
    if not lengths:
        print(f"{language}: 0 of {len(distinct)} faults found")
        return False
    share, median = len(lengths) / len(distinct), statistics.median(lengths)
    print(
        f"{language}: {len(lengths)} of {len(distinct)} faults found ({share:.0%}), "
        f"at a median of {median:g} steps and at most {max(lengths)}"
    )
    return share >= WANTED_YIELD and median <= WANTED_MEDIAN_STEPS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["prove", "explore"])
    parser.add_argument("--language", choices=patches.LANGUAGES, help="default: both")
    parser.add_argument("--set", choices=["fresh"], help="these Python faults, not the known ones")
    parser.add_argument("--only", nargs="+", default=[""], help="starts of the faults' cases")
    parser.add_argument("--seed", type=int, default=1, help="the explorer's")
    arguments = parser.parse_args()
    if not PROOFRAIL.exists():
        parser.error(f"there is no {PROOFRAIL}; run cargo build first")

    if arguments.set and arguments.language == "rust":
        parser.error(f"the {arguments.set} set has only Python faults")
    chosen = "python" if arguments.set else arguments.language
    # A set's faults are shown by its own vectors, so the suite has not seen them either.
    vectors = ["--vectors", str(patches.HERE / arguments.set)] if arguments.set else []

    held = []
    for language in [chosen] if chosen else patches.LANGUAGES:
        listed = patches.read(language, arguments.set)
        faults = [it for it in listed if it.case.startswith(tuple(arguments.only))]
        if not faults:
            parser.error(f"--only selects no {language} fault")
        if language == "rust":
            patches.build_rust()
        if arguments.job == "prove":
            held.append(prove(language, faults, *vectors))
        else:
            held.append(explore(language, faults, arguments.seed))
    return 0 if all(held) else 1


if __name__ == "__main__":
    # Some faults leave files in the temporary folder.
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = scratch
        sys.exit(main())
