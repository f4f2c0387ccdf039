"""Installs what a cell's subject needs, pinned or newest."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from frameworks import GATED, REPOSITORY, Cell

_TYPESCRIPT_PORT = REPOSITORY / "ports" / "typescript"
_NPM_QUIETLY = ("--no-audit", "--no-fund", "--loglevel=error")
_NOT_BUNDLED = ("@vercel/oidc", "libsql", "better-sqlite3", "pg")
# A process that is killed would never write Node.js's cache of compiled code.
_BANNER = (
    'import __module from "node:module"; const require = __module.createRequire(import.meta.url);'
    "setTimeout(() => __module.flushCompileCache?.(), 300).unref();"
)


@dataclass(frozen=True)
class Installation:
    is_newest: bool
    given_python: Path | None = None
    """A Python that has the common frameworks already."""
    _installed: set[Path] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        return REPOSITORY / "target" / "frameworks" / ("newest" if self.is_newest else "pinned")

    def python(self, cell: Cell) -> Path:
        if self.given_python and cell.framework.environment == "common":
            return self.given_python.absolute()
        # The newest releases are installed apart, so that none holds back what another needs.
        name = cell.folder.name if self.is_newest else str(cell.framework.environment)
        return self.folder / name / "bin" / "python"

    def bundle(self, cell: Cell) -> Path:
        """A Node.js subject as one file, which starts sooner, and on Node.js 20 too."""
        return self._package(cell) / "dist" / f"{cell.column}.mjs"

    def version(self, cell: Cell) -> str:
        package = cell.framework.package
        if cell.framework.environment is None:
            about = self._package(cell) / "node_modules" / package / "package.json"
            return str(json.loads(about.read_text())["version"])
        asked = f"from importlib.metadata import version; print(version({package!r}))"
        return subprocess.check_output([self.python(cell), "-c", asked], text=True).strip()

    def install(self, cell: Cell, script: Path) -> None:
        is_python = cell.framework.environment is not None
        if cell.folder not in self._installed:
            (self._install_python if is_python else self._install_node)(cell)
            self._installed.add(cell.folder)
        if not is_python:
            self._make_bundle(cell, script)

    def _install_python(self, cell: Cell) -> None:
        python, listed = self.python(cell), cell.folder / "requirements.txt"
        if self.given_python and python == self.given_python.absolute():
            return
        if not python.exists():
            _run(sys.executable, "-m", "venv", "--without-pip", python.parent.parent)
        names = [it for it in listed.read_text().splitlines() if it[:1].isalpha()]
        wanted = ["--upgrade", *names] if self.is_newest else ["-r", str(listed)]
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", python]
        # Most of what is installed is never imported, so Python compiles what it needs.
        _run(*pip, "install", "--quiet", "--no-compile", *wanted)

    def _install_node(self, cell: Cell) -> None:
        package, wanted = self._package(cell), ["ci"]
        if self.is_newest:
            about = json.loads((cell.folder / "package.json").read_text())
            names = [name for name, it in about["dependencies"].items() if it[0].isdigit()]
            shutil.rmtree(package, ignore_errors=True)
            package.mkdir(parents=True)
            (package / "package.json").write_text("{}")
            wanted = ["install", "esbuild", str(_TYPESCRIPT_PORT), *names]
        elif _is_installed(package):
            return
        _run("npm", *wanted, "--ignore-scripts", *_NPM_QUIETLY, folder=package)

    def _make_bundle(self, cell: Cell, script: Path) -> None:
        if cell.column == GATED and _TYPESCRIPT_PORT not in self._installed:
            wanted = ("run", "build") if _is_installed(_TYPESCRIPT_PORT) else ("ci",)
            _run("npm", *wanted, *_NPM_QUIETLY, folder=_TYPESCRIPT_PORT)
            self._installed.add(_TYPESCRIPT_PORT)
        package = self._package(cell)
        if self.is_newest:
            shutil.copytree(script.parent, package / "src", ignore=_built, dirs_exist_ok=True)
            shutil.copy(REPOSITORY / "examples" / "apps" / "shop.ts", package)
            script = package / "src" / script.name
        _run(
            package / "node_modules" / ".bin" / "esbuild",
            *(script, "--bundle", "--platform=node", "--format=esm", "--minify-whitespace"),
            *(f"--external:{name}" for name in (*_NOT_BUNDLED, "proofrail-approval")),
            *(f"--banner:js={_BANNER}", f"--outfile={self.bundle(cell)}", "--log-level=error"),
        )

    def _package(self, cell: Cell) -> Path:
        copy = self.folder / f"{cell.folder.parent.name}-{cell.folder.name}"
        return copy if self.is_newest else cell.folder


_built = shutil.ignore_patterns("node_modules", "dist", "*.json")


def _is_installed(package: Path) -> bool:
    """Whether npm has installed what its lock file names, optional packages apart."""
    stamp = package / "node_modules" / ".package-lock.json"
    present = json.loads(stamp.read_text())["packages"] if stamp.exists() else {}
    locked = json.loads((package / "package-lock.json").read_text())["packages"]
    return all(
        name in present and present[name].get("version") == about.get("version")
        for name, about in locked.items()
        if name.startswith("node_modules/") and not about.get("optional")
    )


def _run(*command: object, folder: Path | None = None) -> None:
    subprocess.run([str(word) for word in command], cwd=folder, check=True, stdout=sys.stderr)
