"""The seeded faults, and the commands that start a port with one of them."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent
TARGET = REPOSITORY / "target"
LANGUAGES = ("python", "rust")

_RUST_MAIN = """fn main() -> std::io::Result<()> {
    seeded_core::port::Server::default().serve(std::io::stdin().lock(), std::io::stdout().lock())
}
"""


class Fault(NamedTuple):
    """One paragraph of `python.txt`, `rust.txt` or `fresh.txt`."""

    language: str
    number: int
    case: str
    file: str
    what: str
    old: str
    new: str

    @property
    def command(self) -> list[str]:
        """Starts a port that has this fault alone."""
        if self.language == "rust":
            return [*sound_command("rust"), str(self.number)]
        source = REPOSITORY / "ports/python/src"
        script = HERE / "mistaken_port.py"
        return [sys.executable, str(script), str(source), self.file, self.old, self.new]


def sound_command(language: str) -> list[str]:
    """Starts the same port with no fault."""
    if language == "rust":
        return [str(TARGET / "debug/seeded-core")]
    return [sys.executable, str(REPOSITORY / "ports/python/src/proofrail_port")]


def read(language: str, name: str | None = None) -> list[Fault]:
    """Every fault of the named set, or else of the language's own."""
    _, *paragraphs = (HERE / f"{name or language}.txt").read_text(encoding="utf-8").split("\n\n")
    faults = []
    for number, paragraph in enumerate(paragraphs, 1):
        heading, *lines = paragraph.splitlines()
        case, file, what = heading.split(" ", 2)
        old, new = ("\n".join(it[2:] for it in lines if it[0] == sign) for sign in "-+")
        faults.append(Fault(language, number, case, file, what, old, new))
    return faults


def build_rust() -> None:
    """Builds one port on a copy of the core. It has every fault, and its argument turns one on."""
    copy = TARGET / "seeded"
    shutil.rmtree(copy, ignore_errors=True)
    source = shutil.copytree(REPOSITORY / "core/src", copy / "seeded-core/src")
    shutil.copy(REPOSITORY / "Cargo.lock", copy)
    shutil.copy(HERE / "seeded.rs", source)
    (source / "main.rs").write_text(_RUST_MAIN)
    with (source / "lib.rs").open("a") as library:
        library.write("mod seeded;\n")

    _, shared = (REPOSITORY / "Cargo.toml").read_text().split("[workspace.package]")
    members = '[workspace]\nresolver = "3"\nmembers = ["seeded-core"]\n'
    (copy / "Cargo.toml").write_text(f"{members}[workspace.package]{shared}")
    # Under its own name, it shares the build folder and replaces nothing there.
    manifest, _ = (REPOSITORY / "core/Cargo.toml").read_text().split("[dev-dependencies]")
    manifest = manifest.replace("proofrail-core", "seeded-core")
    (source.parent / "Cargo.toml").write_text(f'{manifest}[lints.rust]\nunused = "allow"\n')

    faults = read("rust")
    for file in {fault.file for fault in faults}:
        text = (source / file).read_text(encoding="utf-8")
        sites = [_site(text, fault) for fault in faults if fault.file == file]
        sites.sort(key=lambda site: (site.start, -site.stop))
        (source / file).write_text(_switched(text, 0, len(text), sites), encoding="utf-8")
    subprocess.run(["cargo", "build", "--quiet", "--target-dir", TARGET], cwd=copy, check=True)


class _Site(NamedTuple):
    start: int
    stop: int
    fault: Fault


def _site(text: str, fault: Fault) -> _Site:
    marked = fault.old if "«" in fault.old else f"«{fault.old}»"
    before, expression, after = marked.replace("»", "«").split("«")
    if text.count(before + expression + after) != 1:
        sys.exit(f"core/src/{fault.file} must have this exactly once: {fault.old}")
    start = text.index(before + expression + after) + len(before)
    return _Site(start, start + len(expression), fault)


def _switched(text: str, start: int, stop: int, sites: Sequence[_Site]) -> str:
    """A span of the text with a switch at each of its sites, which are given outer ones first."""
    if not sites:
        return text[start:stop]
    first, *rest = sites
    inside = [site for site in rest if site.start < first.stop]
    sound = _switched(text, first.start, first.stop, inside)
    is_on = f"crate::seeded::is_on({first.fault.number})"
    switch = f"(if {is_on} {{ {first.fault.new} }} else {{ {sound} }})"
    return (
        text[start : first.start] + switch + _switched(text, first.stop, stop, rest[len(inside) :])
    )
