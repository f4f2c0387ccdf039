"""Each program on the gate's page that is followed by its output gives that output."""

import os
import re
import subprocess
import sys

import pytest
from workers import HERE

PAGE = (HERE / "../../docs/gate.md").read_text()
PROGRAMS = re.findall(r"```(python|js)\n((?:(?!```).)*)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_has_programs_in_both_languages():
    assert {language for language, _, _ in PROGRAMS} == {"python", "js"}


@pytest.mark.parametrize(("kind", "program", "output"), PROGRAMS, ids=range(len(PROGRAMS)))
def test_a_program_gives_its_output(kind, program, output, tmp_path):
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules/proofrail-approval").symlink_to(HERE.parent / "typescript")
    command = [sys.executable, "app.py"] if kind == "python" else ["node", "app.mjs"]
    (tmp_path / command[1]).write_text(program)
    environment = os.environ | {"PYTHONPATH": str(HERE.parent / "python/src")}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == output
