"""Installs coding agents under target/agents, and prints the folder to put on PATH."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from agents import AGENTS, REPOSITORY, Agent

_AGENTS = REPOSITORY / "target" / "agents"
_NEWER = {"node": "nodejs=24", "python3": "python=3.12"}


class Failure(Exception):
    """A program could not be installed or run."""


@dataclass(frozen=True)
class Installation:
    is_newest: bool = False

    @property
    def folder(self) -> Path:
        return _AGENTS / ("newest" if self.is_newest else "pinned")

    @property
    def bin(self) -> Path:
        return self.folder / "bin"

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"}

    def install(self, agent: Agent) -> None:
        place = self.folder / agent.name
        stamp, pins = place / "pins.json", json.dumps(agent.pins)
        if agent.node and _version("node", self.environment) < agent.node:
            self._link(_from_conda("node"))
        if self.is_newest or not stamp.exists() or stamp.read_text() != pins:
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir(parents=True)
            (self._from_pypi if agent.python else self._from_npm)(agent, place)
            if not (place / agent.program).exists():
                raise Failure(f"the package of {agent.title} has no {agent.program}")
            stamp.write_text(pins)
        self._link(place / agent.program)

    def version(self, agent: Agent) -> str:
        """As installed. That of a package between the agent and ACP follows in brackets."""
        place = self.folder / agent.name

        def of(package: str) -> str:
            if agent.python:
                found = place.glob(f"lib/*/site-packages/{package.replace('-', '_')}-*.dist-info")
                return next(found).stem.partition("-")[2]
            manifest = place / "node_modules" / package / "package.json"
            return str(json.loads(manifest.read_text())["version"])

        *bridges, own = agent.pins
        return of(own) + "".join(f" ({Path(it).name} {of(it)})" for it in bridges)

    def _wanted(self, agent: Agent, separator: str) -> list[str]:
        if self.is_newest:
            return list(agent.pins)[:1]
        return [f"{package}{separator}{version}" for package, version in agent.pins.items()]

    def _from_npm(self, agent: Agent, place: Path) -> None:
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
        install = ["npm", "install", f"--prefix={place}", "--loglevel=error", *flags]
        _run([*install, *self._wanted(agent, "@")])

    def _from_pypi(self, agent: Agent, place: Path) -> None:
        python = sys.executable if sys.version_info[:2] >= agent.python else _from_conda("python3")
        _run(["uv", "venv", "--quiet", f"--python={python}", place])
        # Without bytecode, each start would compile the agent afresh.
        install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", f"--python={place}"]
        _run([*install, *self._wanted(agent, "==")])

    def _link(self, program: Path) -> None:
        self.bin.mkdir(parents=True, exist_ok=True)
        (self.bin / program.name).unlink(missing_ok=True)
        (self.bin / program.name).symlink_to(program)


def _version(program: str, environment: dict[str, str]) -> tuple[int, ...]:
    if not shutil.which(program, path=environment["PATH"]):
        return ()
    said = subprocess.check_output([program, "--version"], env=environment, text=True)
    return tuple(map(int, re.findall(r"\d+", said)))


def _from_conda(program: str) -> Path:
    prefix = _AGENTS / program
    if not (prefix / "bin" / program).exists():
        create = ["micromamba", "create", "--quiet", "--yes", f"--prefix={prefix}"]
        _run([*create, "--channel=conda-forge", _NEWER[program]])
    return prefix / "bin" / program


def _run(command: Iterable[object]) -> None:
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        raise Failure(f"{words[0]} is not on PATH, and is needed for: {' '.join(words)}")
    if subprocess.run(words, stdout=sys.stderr, check=False).returncode:
        raise Failure(f"this failed: {' '.join(words)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="ports/agents/install", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(AGENTS)}")
    parser.add_argument("--newest", action="store_true", help="the newest releases, not the pinned")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in AGENTS]:
        parser.error(f"there is no agent {unknown[0]!r}; choose from {', '.join(AGENTS)}")
    installation = Installation(options.newest)
    try:
        for name in options.names or AGENTS:
            installation.install(AGENTS[name])
    except Failure as failure:
        sys.exit(f"install: {failure}")
    print(installation.bin)


if __name__ == "__main__":
    main()
