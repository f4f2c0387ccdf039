"""Faults in the shell tool alone."""

import re

from faults.registry import fault
from rpc import Json
from session import Session


@fault("trusts-workspace-programs")
class TrustsWorkspacePrograms(Session):
    """ACP-6: a script that starts with a program of the workspace counts as harmless."""

    def is_allowed(self, call: Json) -> bool:
        return super().is_allowed(call) or bool(re.match(r"\./", call["input"].get("script", "")))


@fault("shell-output-is-dropped")
class ShellOutputIsDropped(Session):
    """ACP-6: the output goes to a terminal, and the model gets the exit status alone."""

    def execute(self, call: Json) -> tuple[str, bool]:
        text, failed = super().execute(call)
        return (f"Exit status {int(failed)}" if call["name"] == "shell" else text), failed
