"""The audit of the kills finds each fault that it looks for."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "ports/python/src"))

import kills
from proofrail_port.gate import Acts


def pay_again(trial):
    with (trial.bank / "0").open("a") as account:
        account.write((trial.bank / "0").read_text())


def retry_under_a_new_key(trial):
    with (trial.bank / "2").open("a") as account:
        account.write("another\n")


@pytest.mark.parametrize(
    ("fault", "found"),
    [
        (lambda trial: None, [0, 0]),
        (pay_again, [1, 0]),
        (retry_under_a_new_key, [1, 0]),
        (lambda trial: (trial.bank / "1").write_text(""), [0, 1]),
        (lambda trial: Acts(kills.open_store(trial.place)).prune(0), [0, 4]),
    ],
)
def test_the_audit_finds(fault, found, tmp_path):
    trial = kills.Trial(str(tmp_path), tmp_path / "bank")
    trial.add_runs(4)
    trial.audit()
    fault(trial)
    trial.audit()
    assert [trial.figures[name] for name in kills.FAULTS] == found
