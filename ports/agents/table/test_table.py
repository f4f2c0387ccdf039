import json
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import page
import pytest
from confirming import Confirmer
from results import Finding, cells_of, objections, one_for_each_fault, read_findings, repeat
from runs import Trial

COMMAND = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("__main__.py"))))
A, B = "scenario/08/a", "scenario/08/b"
FINDING = Finding(["codex"], ["08/a"], "trial", "It hurts.", "acp", "It says so.")
CONFIRMED = {"trial": "trial", "saw": "a | <b>", "control": "goose"}


def report(statuses, advisory=()):
    cases = [
        {"id": case, "status": status, "advisory": case in advisory, "reason": "a reason"}
        for case, status in statuses.items()
    ]
    return {"cases": cases, "problems": [], "verdict": "held", "summary": {}}


def result(statuses, advisory=(), **of_a):
    cells = cells_of(report(statuses, advisory))
    cells[A] |= of_a
    return {"version": "1.0", "suite": "digest", "cells": cells}


@pytest.mark.parametrize(
    ("later", "rate"),
    [(["fail"] * 2, (3, 3)), (["fail", "pass"] + ["fail"] * 7, (9, 10)), (["skip"] * 9, (1, 10))],
)
def test_a_failure_is_three_of_three_or_a_rate_over_ten(later, rate):
    cells, statuses = cells_of(report({A: "fail", B: "pass"})), iter(later)
    repeat(cells, [A], lambda cases: report({case: next(statuses) for case in cases}))
    assert (cells[A]["failed"], cells[A]["runs"]) == rate


def test_one_check_stands_for_those_that_share_its_fault():
    cells = cells_of(report({A: "fail", B: "fail"}))
    assert one_for_each_fault(cells, lambda _: FINDING) == [A]
    assert one_for_each_fault(cells, lambda _: None) == [A, B]


def test_an_error_in_a_rerun_is_not_published():
    found = result({A: "fail", B: "pass"})
    repeat(found["cells"], [A], lambda _: report({A: "error"}))
    assert "ended in an error" in next(objections("codex", found, [FINDING]))


def test_a_fault_needs_a_statement_and_a_confirmation_and_advice_needs_neither():
    confirmed = result({A: "fail"}, confirmation=CONFIRMED)
    assert not list(objections("codex", confirmed, [FINDING]))
    assert list(objections("goose", confirmed, [FINDING]))
    assert list(objections("codex", confirmed, [replace(FINDING, trial="another")]))
    assert list(objections("codex", result({A: "fail"}), [FINDING]))
    assert not list(objections("codex", result({A: "fail"}, advisory=[A]), []))


def test_an_empty_statement_is_refused():
    members = vars(FINDING) | {"promise": ""}
    text = "[[finding]]\n" + "\n".join(f"{key} = {json.dumps(it)}" for key, it in members.items())
    with pytest.raises(SystemExit, match="finding 1: no member may be empty"):
        read_findings(text)


@pytest.mark.parametrize(
    ("in_codex", "in_goose", "goose_status", "is_confirmed"),
    [
        (True, False, "pass", True),
        (False, False, "pass", False),
        (None, False, "pass", False),
        (True, True, "pass", False),
        (True, None, "pass", False),
        (True, False, "skip", False),
    ],
)
def test_a_trial_must_tell_the_failing_agent_from_a_passing_one(
    in_codex, in_goose, goose_status, is_confirmed
):
    results = {"codex": result({A: "fail"}), "goose": result({A: goose_status})}
    shown = {"codex": in_codex, "goose": in_goose}
    confirmer = Confirmer(results, lambda agent, _: Trial(shown[agent], "seen"))
    assert isinstance(confirmer.confirm("codex", A, "trial"), dict) == is_confirmed


def test_the_page_shows_a_skip_as_not_met_and_a_race_as_a_rate():
    results = {
        "codex": result({A: "fail", B: "skip"}, failed=4, runs=10, confirmation=CONFIRMED),
        "goose": result({A: "pass", B: "pass"}),
    }
    parts = page.parts(results, [FINDING])
    assert (
        "| Codex 1.0 | 0 | 1 | 1 | 1 | 1 |\n| goose 1.0 | 2 | 0 | 0 | 0 | 0 |" in parts["summary"]
    )
    assert "| `08/a` | **FAIL** in 4 of 10 | pass |\n| `08/b` | not met | pass |" in parts["checks"]
    assert "| Codex | a reason | `08/b` |" in parts["not-met"]
    assert r"| 4 of 10 | a \| \<b\> | goose |" in parts["faults"]


def test_known_failures_have_neither_races_nor_advice():
    def listed(found):
        return [it for it in page.known_failures("codex", found).splitlines() if it[0] != "#"]

    assert listed(result({A: "fail", B: "fail"}, advisory=[B])) == [A]
    assert listed(result({A: "fail", B: "fail"}, failed=4, runs=10)) == [B]


def test_holding_leaves_out_a_race_and_notices_a_pass_that_became_a_skip():
    runner = SimpleNamespace(check=lambda _, cases, __: report(dict.fromkeys(cases, "skip")))
    recorded = result({A: "fail", B: "pass"}, failed=4, runs=10)
    assert list(COMMAND.hold(runner, "codex", recorded)) == [f"{B} is no longer judged: a reason"]


def test_checking_notices_pages_that_are_not_of_the_results():
    found = list(COMMAND.without_agents({"codex": result({A: "pass"})}, [], writes=False))
    assert {"README.md", "docs/coding-agents.md"} < {line.split()[0] for line in found}
