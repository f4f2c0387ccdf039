"""Measures `explore` on the test agents' planted faults. See docs/strength.md."""

import argparse
import json
import os
import random
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUBJECTS = ROOT / "cli/tests/subjects"
PROOFRAIL = os.environ.get("PROOFRAIL_BIN", str(ROOT / "target/debug/proofrail"))
WANTED_YIELD = 0.9
WANTED_MEDIAN_STEPS = 8
# A minute on one processor. The clock would measure the machine's load.
WANTED_SECONDS = 60
# Histories use no lattice, shell, child agent, pin, cap or resume context.
OUT_OF_REACH = {"AGT-13", "AGT-26", "ACP-6"}
NOT_GENERATED = re.compile(r"scenario/(0[1-4]|13|30)/|capped|with-context")


@dataclass(frozen=True)
class Planted:
    agent: str
    fault: str


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROOFRAIL, *arguments], capture_output=True, text=True, check=False)


def planted_faults() -> list[Planted]:
    """Each fault that a required check catches in a situation that a history can have."""
    cases = json.loads(run("check", "--agent", "true", "--format", "json").stdout)["cases"]
    reachable = {
        case["id"]
        for case in cases
        if not case.get("advisory")
        and not OUT_OF_REACH & set(case["rules"])
        and not NOT_GENERATED.search(case["id"])
    }
    faults = {
        Planted(agent, row["fault"])
        for agent in ("batch_agent", "editor_agent", "planning_agent")
        for row in json.loads((SUBJECTS / agent / "caught.json").read_text())
        if row["check"] in reachable
    }
    return sorted(faults, key=lambda planted: (planted.agent, planted.fault))


def flags_for(planted: Planted, folder: Path) -> list[str]:
    words = [sys.executable, str(SUBJECTS / planted.agent), "--fault", planted.fault]
    if planted.agent == "planning_agent":
        words += ["--port", PROOFRAIL]
    if planted.agent != "editor_agent":
        return ["--agent", shlex.join(words)]
    text = (SUBJECTS / planted.agent / "subject.toml").read_text()
    file = folder / "subject.toml"
    file.write_text(text.replace("python3 -B __main__.py", shlex.join(words)))
    return ["--subject", str(file)]


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def explore(planted: Planted) -> tuple[int | None, float]:
    """The steps of the shrunk history, if one was found and replays, and the time taken."""
    with tempfile.TemporaryDirectory() as name:
        flags, out = flags_for(planted, Path(name)), Path(name, "out")
        before = processor_seconds()
        run("explore", *flags, "--out", str(out))
        seconds = processor_seconds() - before
        saved = list(out.glob("histories/*.json"))
        replays = (run("check", *flags, "--replay", str(out)).returncode for _ in range(3))
        if not saved or 1 not in replays:
            return None, seconds
        return len(json.loads(saved[0].read_text())["steps"]), seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="measure so many faults, chosen by --seed")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    faults = planted_faults()
    chosen = random.Random(options.seed).sample(faults, options.sample or len(faults))
    found = []
    for planted in chosen:
        steps, seconds = explore(planted)
        if steps is not None and seconds <= WANTED_SECONDS:
            found.append(steps)
        outcome = "missed" if steps is None else f"{steps} steps"
        print(f"{planted.agent:15} {planted.fault:45} {outcome:9} {seconds:5.1f} s", flush=True)
    median = statistics.median(found) if found else None
    print(f"found {len(found)} of {len(chosen)} (of {len(faults)} planted), median {median} steps")
    is_short = median is not None and median <= WANTED_MEDIAN_STEPS
    return 0 if is_short and len(found) >= WANTED_YIELD * len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
