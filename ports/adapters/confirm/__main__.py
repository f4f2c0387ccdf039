"""Shows an agent's faults with none of the harness's code. Exits with 1 if one is not shown."""

import argparse
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import approval
import compaction
import outages
from bench import Bench, Subject, bench

TRIALS = approval.TRIALS | outages.TRIALS | compaction.TRIALS


def shows(trial: Callable[[Bench], bool], subject: Subject) -> bool:
    with bench(subject) as place:
        return trial(place)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 ports/adapters/confirm", description=__doc__)
    subjects = parser.add_mutually_exclusive_group(required=True).add_argument
    subjects("--agent", type=shlex.split, metavar="CMD", help="an adapter")
    subjects("--subject", type=Path, metavar="FILE", help="the subject file of an example app")
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all that have a trial")
    options = parser.parse_args()
    if unknown := [name for name in options.faults if name not in TRIALS]:
        parser.error(f"there is no trial for {', '.join(unknown)}; choose from {', '.join(TRIALS)}")
    subject = Subject(options.agent) if options.agent else Subject.read(options.subject)
    missed = 0
    for name in options.faults or TRIALS:
        is_shown = any(shows(trial, subject) for trial in TRIALS[name])
        print("confirmed" if is_shown else "not-shown", name, flush=True)
        missed += not is_shown
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
