"""Runs the harness, and the trials that confirm its failures, on installed agents."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agents import AGENTS, FOLDER
from install import Failure, Installation
from verdicts import Report

_SHOWN, _NOT_SHOWN = 0, 3


@dataclass(frozen=True)
class Trial:
    is_shown: bool | None
    """None if the trial could not tell."""
    saw: str


@dataclass
class Runner:
    proofrail: str
    installation: Installation
    _installed: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        """Has each agent's last whole report as NAME.json, and its failed exchanges in NAME."""
        return self.installation.folder / "runs"

    def version(self, agent: str) -> str:
        self._install(agent)
        return self.installation.version(AGENTS[agent])

    def cases(self) -> list[str]:
        """A report lists every case, even for a subject that exits at once."""
        check = [self.proofrail, "check", "--agent=true", "--format=json"]
        ran = subprocess.run(check, capture_output=True, text=True, check=False)
        return [case["id"] for case in json.loads(ran.stdout)["cases"]]

    def whole(self, agent: str) -> Report:
        shutil.rmtree(self.folder / agent, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        report = self.check(agent, [], f"--out={self.folder / agent}")
        (self.folder / f"{agent}.json").write_text(json.dumps(report))
        return report

    def check(self, agent: str, cases: Sequence[str], *flags: str) -> Report:
        """Runs those cases, or all if none is given."""
        check = [self.proofrail, "check", f"--subject={agent}", "--format=json", *flags]
        ran = self._run(agent, [*check, *(f"--only={case}" for case in cases)])
        report: Report = json.loads(ran.stdout or "{}")
        if not report.get("cases") or set(cases) - {case["id"] for case in report["cases"]}:
            cause = "; ".join(report.get("problems", [])) or ran.stderr.strip()
            raise Failure(f"the harness gave no whole verdict: {cause}")
        return report

    def trial(self, agent: str, trial: str) -> Trial:
        ran = self._run(agent, [sys.executable, str(FOLDER / "confirm"), agent, trial])
        saw = ran.stdout.strip().partition(": ")[2] or ran.stderr.strip()
        return Trial({_SHOWN: True, _NOT_SHOWN: False}.get(ran.returncode), saw)

    def _run(self, agent: str, command: list[str]) -> "subprocess.CompletedProcess[str]":
        self._install(agent)
        environment = self.installation.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def _install(self, agent: str) -> None:
        if agent not in self._installed:
            self.installation.install(AGENTS[agent])
            self._installed.add(agent)
