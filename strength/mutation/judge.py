"""The harness, kept running, and what its results say of a port."""

import json
import subprocess
from collections.abc import Sequence
from typing import Any

from . import cargo
from .model import CRASH, REPOSITORY, TIMEOUT, WORK, WRONG, Address, NoVerdictError, digest

PASS, SKIP, UNJUDGED = "pass", "skip", "unjudged"
# Signal 24 is the CPU limit's.
_TIMEOUTS = ("the subject gave no reply", "the subject was killed by signal 24")


class Judge:
    """A running `scenarios/examples/judge.rs`."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            cargo.judge(), cwd=WORK, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        checks = REPOSITORY / "scenarios/src/checks/port"
        scenarios = digest(*sorted(checks.rglob("*.rs")))
        self.versions: dict[str, str] = {
            case: digest(
                case, scenarios if is_scenario(case) else REPOSITORY / f"vectors/{case}.json"
            )
            for case in self._read()
        }
        """By case, a digest that changes when the case does."""

    def run(self, port: Address, cases: Sequence[str]) -> list[tuple[str, str, str]]:
        """Each case with its outcome and any message, up to the first failure."""
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"port": port, "cases": cases}).encode() + b"\n")
        self._process.stdin.flush()
        messages = ((it, it.get("failure", {}).get("message", "")) for it in self._read())
        return [(it["id"], outcome(it["status"], message), message) for it, message in messages]

    def require_sound(self, port: Address, case: str) -> bool:
        """Whether the unmutated port passes the case rather than skips it. It must not fail."""
        [(_, result, message)] = self.run(port, [case])
        if result not in (PASS, SKIP):
            raise NoVerdictError(f"with no mutant, {case} does not pass: {message}")
        return result == PASS

    def _read(self) -> Any:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise NoVerdictError(f"the judge exited with status {self._process.wait()}")
        return json.loads(line)


def is_scenario(case: str) -> bool:
    return case.startswith("scenario/")


def outcome(status: str, message: str) -> str:
    """An error counts against a port only if the harness blames the port."""
    if status != "error":
        return {"pass": PASS, "skip": SKIP, "fail": WRONG}[status]
    if message.startswith(_TIMEOUTS):
        return TIMEOUT
    return CRASH if message.startswith("the subject") else UNJUDGED
