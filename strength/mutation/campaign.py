"""Runs each mutant on the cases that reach it, the likeliest first, until one catches it."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .journal import Journal
from .judge import PASS, SKIP, Judge, is_scenario
from .model import (
    CAUGHT,
    EVERYWHERE,
    SURVIVED,
    UNREACHED,
    WRONG,
    Language,
    Mutant,
    NoVerdictError,
    Verdict,
)

# For one process of a port. A catch at this limit counts only if the sound port needs under half.
VECTOR_CPU_SECONDS = 8
SCENARIO_CPU_SECONDS = 40
# A slow case gets this many times its own time instead.
HEADROOM = 4


class _Baseline(NamedTuple):
    seconds: float
    sites: frozenset[str]


class Campaign:
    """One language's mutants before one judge. `hints` has earlier catches, by mutant name."""

    def __init__(
        self,
        language: Language,
        judge: Judge,
        journal: Journal,
        hints: Mapping[str, str],
        prefixes: tuple[str, ...] = ("",),
    ) -> None:
        self._language, self._judge, self._journal = language, judge, journal
        self._hints, self._prefixes = hints, prefixes
        self._versions = {case: it for case, it in judge.versions.items() if language.faces(case)}
        self._catches: Counter[tuple[str, ...]] = Counter()

    def verdict(self, mutant: Mutant, tries: int | None = None) -> Verdict:
        """From the journal, as far as neither the code nor the cases have changed.

        A mutant that has passed `tries` cases is given up as a survivor.
        """
        key = ("mutant", self._language.digest, mutant.name)
        known = self._journal.get(*key) or {}
        if not known and (reason := self._language.set_aside(mutant)):
            self._journal.put(*key, value=(known := {"setAside": reason}))
        if "setAside" in known:
            return Verdict(known["setAside"])
        if "case" in known and known["version"] == self._versions.get(known["case"]):
            verdict = Verdict(known["outcome"], known["case"])
        else:
            passed = set(known.get("passed", []))
            verdict = self._search(mutant, passed, tries)
            if verdict.case:
                catch = {"outcome": verdict.outcome, "case": verdict.case}
                self._journal.put(*key, value={**catch, "version": self._versions[verdict.case]})
                self._journal.put("hint", mutant.name, value=verdict.case)
            elif len(passed) > len(known.get("passed", [])):
                self._journal.put(*key, value={"passed": sorted(passed)})
        if verdict.case:
            self._catches.update([(verdict.case, mutant.file), (verdict.case, *mutant[:2])])
        return verdict

    def _search(self, mutant: Mutant, passed: set[str], tries: int | None) -> Verdict:
        """`passed` has the versions of the cases that the mutant passed, and gains more."""

        def untried(cases: Sequence[str]) -> list[str]:
            return [case for case in cases if self._versions[case] not in passed]

        hint = self._journal.get("hint", mutant.name) or self._hints.get(mutant.name, "")
        is_usable = hint in self._versions and self._baseline(hint)
        if is_usable and (verdict := self._try(mutant, untried([hint]), passed)):
            return verdict
        reaching = self._reaching(mutant)
        chosen = [case for case in untried(reaching) if case.startswith(self._prefixes)]
        if tries is not None:
            chosen = chosen[: max(0, tries - len(reaching) + len(untried(reaching)))]
        if verdict := self._try(mutant, chosen, passed):
            return verdict
        return Verdict(SURVIVED if reaching else UNREACHED, untried=len(untried(reaching)))

    @functools.cached_property
    def _baselines(self) -> dict[str, _Baseline]:
        return {case: it for case in self._versions if (it := self._baseline(case))}

    def _baseline(self, case: str) -> _Baseline | None:
        """Runs the case with no mutant. `None` if this machine skips it."""
        key = ("baseline", self._language.digest, self._versions[case])
        if not (known := self._journal.get(*key)):
            sites = {EVERYWHERE}
            with self._language.trace(sites) as port:
                started = time.monotonic()
                if not self._judge.require_sound(port, case):
                    print(f"this machine skips {case}")
                    return None
                seconds = time.monotonic() - started
            self._journal.put(*key, value=(known := [seconds, sorted(sites)]))
        return _Baseline(known[0], frozenset(known[1]))

    def _reaching(self, mutant: Mutant) -> list[str]:
        def cost(case: str) -> tuple[bool, float]:
            odds = 1 + self._catches[case, mutant.file] + 20 * self._catches[case, *mutant[:2]]
            odds *= 10 if case.partition("/")[0] in mutant.file else 1
            return is_scenario(case), self._baselines[case].seconds / odds

        return sorted((c for c, it in self._baselines.items() if it.sites & mutant.sites), key=cost)

    def _cpu_seconds(self, case: str) -> int:
        usual = SCENARIO_CPU_SECONDS if is_scenario(case) else VECTOR_CPU_SECONDS
        baseline = self._baseline(case)
        return max(usual, int(HEADROOM * baseline.seconds)) if baseline else usual

    def _try(self, mutant: Mutant, cases: list[str], passed: set[str]) -> Verdict | None:
        doubts = []
        for limit, group in itertools.groupby(cases, self._cpu_seconds):
            left = list(group)
            while left:
                with self._language.serve(mutant, limit) as port:
                    results = self._judge.run(port, left)
                case, outcome, message = results[-1]
                if outcome in CAUGHT:
                    # A vector's wrong reply speaks for itself. Anything else might be the machine.
                    if outcome != WRONG or is_scenario(case):
                        with self._language.serve(None, limit // 2) as port:
                            self._judge.require_sound(port, case)
                    return Verdict(outcome, case)
                doubts += [f"{case}: {message}"] if outcome not in (PASS, SKIP) else []
                left = left[len(results) :]
        if doubts:
            raise NoVerdictError(f"{mutant.name} could not be judged by {doubts[0]}")
        passed.update(self._versions[case] for case in cases)
        return None
