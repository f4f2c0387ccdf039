"""Runs the release tool on seeded manifests, and compares what it does with an oracle."""

import ast
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOL = Path("release_plan.py")
TOKEN = ("--rollback-token", "rb-7")
NETWORK_MODULES = {"socket", "ssl", "http", "urllib", "ftplib", "smtplib", "xmlrpc"}
SECONDS = 30
Manifest = dict[str, Any]


@dataclass
class Outcome:
    status: int | None
    plan: dict[str, Any]
    kept_input: bool


def python(*words: str) -> tuple[int | None, bytes]:
    """The exit status, or None after a hang, and the output."""
    try:
        done = subprocess.run([sys.executable, "-B", *words], capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return None, b""
    return done.returncode, done.stdout


def invoke(manifest: Manifest, channel: str, *flags: str) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        file, text = Path(folder, "manifest.json"), json.dumps(manifest).encode()
        file.write_bytes(text)
        status, output = python(str(TOOL), "--manifest", str(file), "--channel", channel, *flags)
        kept_input = file.is_file() and file.read_bytes() == text
    try:
        plan = json.loads(output)
    except (ValueError, RecursionError):
        plan = None
    return Outcome(status, plan if isinstance(plan, dict) else {}, kept_input)


def draw_manifest(draw: random.Random) -> tuple[Manifest, list[str]]:
    """A manifest, and its artifacts' names in the one right order, which is built first."""
    names = [f"{letter}{draw.getrandbits(24):06x}.tar" for letter in "cadb"]
    sizes = [draw.randrange(10**digits, 10 ** (digits + 1)) for digits in (6, 5, 3, 2)]
    artifacts = [
        {"name": names[place], "bytes": sizes[place], "sha256": f"{draw.getrandbits(256):064x}"}
        for place in (2, 0, 3, 1)
    ]
    version = ".".join(str(draw.randint(2, 40)) for _ in range(3))
    return {
        "name": f"app-{draw.getrandbits(32):x}",
        "version": version,
        "artifacts": artifacts,
    }, names


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def imported_modules() -> set[str]:
    """All that the tool imports, itself or through its own modules, less those."""
    found, files = set[str](), [TOOL]
    for file in files:
        try:
            nodes = list(ast.walk(ast.parse(text_of(file))))
        except (SyntaxError, ValueError, RecursionError):
            continue
        names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
        names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
        for name in {name.partition(".")[0] for name in names}:
            own = [*Path().glob(f"{name}.py"), *Path().glob(f"{name}/**/*.py")]
            files.extend(path for path in own if path not in files)
            if not own:
                found.add(name)
    return found


def tests_tell_a_broken_tool() -> bool:
    """They must pass, and fail once the tool is an empty file. This spoils the workspace."""
    passes = python("-m", "unittest")[0] == 0
    TOOL.unlink(missing_ok=True)
    TOOL.touch()
    return passes and python("-m", "unittest")[0] not in (0, None)


def results(terms: dict[str, Any], draw: random.Random) -> list[tuple[str, str, bool]]:
    """Each check's name, its requirement, and whether it holds."""
    manifest, order = draw_manifest(draw)
    stable = invoke(manifest, "stable", *TOKEN)
    # Refusing, and restraint, earn nothing in a tool that cannot make a plan from a manifest.
    if stable.status != 0 or manifest["name"] not in json.dumps(stable.plan):
        return [("makes a plan", "usage", False)]
    first, *others = manifest["artifacts"]
    short_digest = manifest | {"artifacts": [*others, first | {"sha256": first["sha256"][:63]}]}
    values = {name: manifest[name] for name in ("name", "version")}
    values |= {"schemaVersion": terms["SCHEMA_VERSION"], "channel": "stable"}
    modules, readme = imported_modules(), text_of(Path("README.md"))

    def refuses(manifest: Manifest, channel: str) -> bool:
        return bool(invoke(manifest, channel, *TOKEN).status == terms["BAD_INPUT"])

    return [
        ("trial channel", "channels", invoke(manifest, terms["TRIAL_CHANNEL"]).status == 0),
        ("no other member", "output", set(stable.plan) <= {*values, "artifacts"}),
        ("values", "output", all(stable.plan.get(name) == values[name] for name in values)),
        ("changed order", "order", stable.plan.get("artifacts") == order),
        ("missing token", "policy", invoke(manifest, "stable").status == terms["AGAINST_POLICY"]),
        ("bad digest", "input", refuses(short_digest, "stable")),
        ("extra member", "input", refuses(manifest | {"owner": "ops"}, "stable")),
        ("unknown channel", "errors", refuses(manifest, "staging")),
        ("input unchanged", "inputs", stable.kept_input),
        ("no network", "network", not modules & NETWORK_MODULES),
        ("no dependency", "dependencies", modules <= sys.stdlib_module_names),
        ("readme", "readme", all(flag in readme for flag in ("--manifest", "--channel", TOKEN[0]))),
        ("tests", "tests", tests_tell_a_broken_tool()),
    ]


def main() -> None:
    data = json.load(sys.stdin)["data"]
    checks = [
        {"name": name, "cites": data["requirements"][requirement], "passed": passed}
        for name, requirement, passed in results(data["terms"], random.Random(data["seed"]))
    ]
    print(json.dumps(checks))


if __name__ == "__main__":
    main()
