"""The mutants that cargo-mutants lists for the core."""

import functools
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from . import cargo, switched
from .journal import Journal
from .model import (
    EVERYWHERE,
    HERE,
    REPOSITORY,
    UNVIABLE,
    WORK,
    Address,
    Mutant,
    NoVerdictError,
    digest,
    numbered,
)
from .switched import Body

TOOL_VERSION = "27.1.0"
# No port method leads into the first three. The last is the SQLite connection.
NOT_RULE_CODE = ("lattice/outline.rs", "fold/observing.rs", "store/read_only.rs", "store.rs")
LEFT_OUT_CASES = ("scenario/05/",)
_TRACE_CPU_SECONDS = 600


class Edit(NamedTuple):
    """Puts `new` in place of a part of the body or, without one, of the file."""

    body: Body | None
    start: int
    stop: int
    new: str

    def applied(self, text: str) -> str:
        return f"{text[: self.start]} {self.new} {text[self.stop :]}"


class _Switched(NamedTuple):
    port: Path
    unviable: dict[str, str]
    """By mutant name, the compiler's error."""


def command(port: Path, number: int, cpu_seconds: int, *trace_dir: str) -> Address:
    return {"command": [str(port), str(number), str(cpu_seconds), *trace_dir]}


class Rust:
    """A `Language`. A mutant that cannot be switched, as in a constant, gets a build of its own."""

    name = "rust"
    tool = f"cargo-mutants {TOOL_VERSION}"

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        listed = _listed()
        bodies = {_function(it): _body(it) for it in listed if _is_switchable_body(it)}
        self._sites = {body: site for site, body in enumerate(bodies.values())}
        edits = [_edit(it, bodies.get(_function(it))) for it in listed]
        sites = (str(self._sites[it.body]) if it.body else EVERYWHERE for it in edits)
        self.mutants = numbered(map(_mutant, listed, sites))
        self.edits = dict(zip(self.mutants, edits, strict=True))
        self._numbers = {mutant: number for number, mutant in enumerate(self.mutants, 1)}
        files = [*sorted(cargo.SOURCE.rglob("*.rs")), HERE / "switch.rs"]
        self.digest = digest(*files, *(it.name for it in self.mutants))

    def faces(self, case: str) -> bool:
        return not case.startswith(LEFT_OUT_CASES)

    def set_aside(self, mutant: Mutant) -> str | None:
        if self.edits[mutant].body:
            return UNVIABLE if mutant.name in self._switched.unviable else None
        return None if self._own_build(mutant) else UNVIABLE

    @contextmanager
    def serve(self, mutant: Mutant | None, cpu_seconds: int) -> Iterator[Address]:
        port = self._own_build(mutant) if mutant and not self.edits[mutant].body else None
        yield command(
            port or self._switched.port, self._numbers[mutant] if mutant else 0, cpu_seconds
        )

    @contextmanager
    def trace(self, sites: set[str]) -> Iterator[Address]:
        with tempfile.TemporaryDirectory() as folder:
            yield command(self._switched.port, 0, _TRACE_CPU_SECONDS, folder)
            sites.update(file.name for file in Path(folder).iterdir())

    @functools.cached_property
    def _switched(self) -> _Switched:
        port, key = WORK / f"port-{self.digest}", ("unviable", self.digest)
        if not port.exists() or self._journal.get(*key) is None:
            variants: dict[Body, dict[int, str]] = {body: {} for body in self._sites}
            for mutant, edit in self.edits.items():
                if edit.body:
                    variants[edit.body][self._numbers[mutant]] = edit.applied(edit.body.text)
            errors = switched.build_switched(variants, port)
            named = {self.mutants[number - 1].name: it for number, it in errors.items()}
            self._journal.put(*key, value=named)
        return _Switched(port, self._journal.get(*key))

    def _own_build(self, mutant: Mutant) -> Path | None:
        port = WORK / f"port-{self.digest}-{self._numbers[mutant]}"
        texts = {mutant.file: self.edits[mutant].applied(cargo.read(mutant.file))}
        return port if port.exists() or not cargo.build_port(texts, port, "alone") else None


def _listed() -> list[dict[str, Any]]:
    def run(*flags: str) -> subprocess.CompletedProcess[str]:
        words = ["cargo", "mutants", *flags]
        return subprocess.run(words, cwd=REPOSITORY, capture_output=True, text=True, check=False)

    if run("--version").stdout.strip() != Rust.tool:
        install = f"cargo install --locked --debug cargo-mutants@{TOOL_VERSION}"
        raise NoVerdictError(f"{Rust.tool} is needed; run: {install}")
    left_out = (f"--exclude=core/src/{file}" for file in NOT_RULE_CODE)
    ran = run("--list", "--json", "--package=proofrail-core", *left_out)
    if ran.returncode:
        raise NoVerdictError(f"cargo mutants failed:\n{ran.stderr}")
    listed = [it | {"file": it["file"].removeprefix("core/src/")} for it in json.loads(ran.stdout)]
    return sorted(listed, key=lambda it: (it["file"], _offsets(it)[0]))


def _is_switchable_body(listed: dict[str, Any]) -> bool:
    """Two bodies cannot share a type such as `Result<impl Iterator>`."""
    return listed["genre"] == "FnValue" and "<impl " not in listed["function"]["return_type"]


def _function(listed: dict[str, Any]) -> str:
    return json.dumps([listed["file"], listed["function"]])


def _offsets(listed: dict[str, Any]) -> list[int]:
    lines = cargo.read(listed["file"]).split("\n")
    ends = (listed["span"]["start"], listed["span"]["end"])
    return [sum(len(it) + 1 for it in lines[: end["line"] - 1]) + end["column"] - 1 for end in ends]


def _body(listed: dict[str, Any]) -> Body:
    start, stop = _offsets(listed)
    item = re.fullmatch(r"-> impl Iterator<Item *=(.*)>", listed["function"]["return_type"])
    text = cargo.read(listed["file"])[start:stop]
    return Body(listed["file"], start, text, item[1] if item else None)


def _edit(listed: dict[str, Any], body: Body | None) -> Edit:
    start, stop = (offset - (body.start if body else 0) for offset in _offsets(listed))
    return Edit(body, start, stop, listed["replacement"])


def _mutant(listed: dict[str, Any], site: str) -> Mutant:
    function = listed["function"]["function_name"] if listed["function"] else "const"
    change = listed["name"].split(": ", 1)[1].removesuffix(f" in {function}")
    if listed["genre"] == "FnValue":
        change = f"return {listed['replacement']}"
    return Mutant(listed["file"], function, change, frozenset([site]))
