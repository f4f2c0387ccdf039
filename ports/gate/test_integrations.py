"""The gated apps stay within five lines of their ungated forms, and the docs show them whole."""

import difflib
import os
import re
import subprocess
import sys

import pytest
from workers import HERE

ROOT = HERE.parent.parent
APPS = sorted(it for it in ROOT.glob("examples/apps/*/gated.*") if it.suffix != ".toml")


def code(path):
    """Its lines without the first, which describes it, and without the empty ones."""
    return [line for line in path.read_text().splitlines()[1:] if line.strip()]


def test_each_framework_with_an_app_has_a_gated_one():
    assert {it.parent for it in APPS} == {
        it.parent for it in ROOT.glob("examples/apps/*/quick.toml")
    }
    assert APPS


@pytest.mark.parametrize("app", APPS, ids=lambda app: app.parent.name)
def test_the_gate_takes_at_most_five_lines(app):
    base = app.with_name(re.search(r"(quick|advised)\.(py|ts)", app.read_text())[0])
    changes = difflib.SequenceMatcher(None, code(base), code(app), autojunk=False).get_opcodes()
    count = sum(max(b - a, d - c) for kind, a, b, c, d in changes if kind != "equal")
    own_option = 2 * ("sendReasoning" in app.read_text())
    assert 0 < count <= 5 + own_option


def test_the_page_shows_each_line_of_each_program_that_uses_the_gate():
    page = (ROOT / "docs/integrations.md").read_text()
    shown = re.findall(r"\]\(\.\./(\S+)\):\n\n```\w+\n(.*?)```", page, re.DOTALL)
    programs = [*APPS, ROOT / "ports/adapters/openai-agents/gated.py"]
    assert sorted(ROOT / path for path, _ in shown) == sorted(programs)
    assert page.count("```") == 2 * len(programs)
    for path, excerpt in shown:
        _title, *lines = (ROOT / path).read_text().splitlines()
        rest = iter(lines)
        assert all(line in rest for line in excerpt.splitlines()), path
        uses = [
            it for it in lines if re.search("[Gg]ate(?!d)|SqliteStore", it.replace("delegate", ""))
        ]
        assert set(uses) <= set(excerpt.splitlines()), path


def test_the_gate_imports_no_framework():
    """With `-S` no installed package can be found."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "ports/python/src")}
    program = "from proofrail_port.gate import AGUIGate, Turn"
    subprocess.run([sys.executable, "-S", "-c", program], env=environment, check=True)


def test_the_ai_sdk_behind_the_gate():
    if not (ROOT / "examples/apps/vercel-ai/node_modules/ai").is_dir():
        pytest.skip("run `npm ci` in examples/apps/vercel-ai")
    subprocess.run(["node", "--test", HERE / "ai-sdk.test.mjs"], check=True)
