"""Confirms a failing cell: its trial finds the fault there, and not in an agent that passes."""

from collections.abc import Callable, Mapping

from results import RUNS_OF_A_RACE, Confirmation, Result, is_race
from runs import Trial

_QUICKEST_FIRST = ("goose", "codex", "kimi", "qwen", "gemini", "vibe", "opencode")


class Confirmer:
    def __init__(self, results: Mapping[str, Result], run: Callable[[str, str], Trial]) -> None:
        self._results, self._run = results, run
        self._tried: dict[tuple[str, str], list[Trial]] = {}

    def confirm(self, agent: str, case: str, trial: str) -> Confirmation | str:
        """The confirmation, or why there is none."""
        tries = RUNS_OF_A_RACE if is_race(self._results[agent]["cells"][case]) else 1
        found = self._try(agent, trial, tries)
        if not found.is_shown:
            return f"{trial} does not show the fault: {found.saw}"
        control = next((it for it in _QUICKEST_FIRST if self._passes(it, case)), None)
        if not control:
            return f"no agent passes {case}, so nothing shows that {trial} can tell them apart"
        sound = self._try(control, trial, tries)
        if sound.is_shown is not False:
            return f"{trial} does not clear {control}, which passes {case}: {sound.saw}"
        return {"trial": trial, "saw": found.saw, "control": control}

    def _passes(self, agent: str, case: str) -> bool:
        cells = self._results[agent]["cells"] if agent in self._results else {}
        return case in cells and cells[case]["verdict"] == "pass"

    def _try(self, agent: str, trial: str, tries: int) -> Trial:
        """The first try that shows the fault, or else the last."""
        tried = self._tried.setdefault((agent, trial), [])
        while len(tried) < tries and not (tried and tried[-1].is_shown):
            tried.append(self._run(agent, trial))
        return tried[-1]
