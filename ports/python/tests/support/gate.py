"""What the gate's tests share."""

import json
import os
from contextlib import contextmanager, suppress

import pytest
from proofrail_port.gate import Answer

PAY = ("c1", "pay", {"eur": 5, "to": "A"})
LOOK = ("c2", "look", "{}")
NOT_RUN = "did not run"


def postgres():
    url = os.environ.get("PROOFRAIL_POSTGRES") or pytest.skip("PROOFRAIL_POSTGRES is not set")
    from proofrail_port.gate.postgres import PostgresStore

    return PostgresStore(url)


def never():
    pytest.fail("the tool ran")


def ask(gate, call=PAY):
    [ask_id] = gate.review({"k": call}).asks
    return ask_id


def approve(gate, call=PAY):
    ask_id = ask(gate, call)
    assert gate.review({"k": call}, [(ask_id, True)]).answers == [Answer("k", True)]
    return ask_id


@contextmanager
def unsaved(gate, run):
    """A request that fails before the framework has saved its state."""
    with suppress(ZeroDivisionError), gate.hold(run):
        yield
        raise ZeroDivisionError


def data(text):
    return json.loads(text.splitlines()[2])
