"""Fills a store through an earlier release of the gate: `write.py FORMAT FOLDER|URL`.

Each call's id names the state that it is left in. It prints the ids of the asks, and is killed.
"""

import json
import os
import sys
from contextlib import suppress

from proofrail_port.gate import Gate, SqliteStore
from proofrail_port.gate.postgres import PostgresStore

version, place = sys.argv[1:]
gate = Gate(PostgresStore(place) if "://" in place else SqliteStore(place), allow=["look"])
run, asks = f"python-{version}", {}


def call(name, tool="pay"):
    return name, tool, {"eur": 10.5, "to": "Zoë", "😀": 1, "\ufb33": 2}


def ask(name, approved=None):
    [asks[name]] = gate.review({"k": call(name)}).asks
    if approved is not None:
        gate.review({"k": call(name)}, [(asks[name], approved, None if approved else "no")])


def die():
    print(json.dumps({run: asks}), flush=True)
    os._exit(0)


for name, approved in [("asked", None), ("approved", True), ("rejected", False), ("carried", True)]:
    with suppress(KeyError), gate.hold(run):
        ask(name, approved)
        raise KeyError  # Format 1 closed the calls of a hold that ended quietly.
with gate.hold(run):
    gate.act(call("allowed", "look"), lambda: "seen")
    ask("lapsed", True)
    ask("ok", True)
    gate.act(call("ok"), lambda: "payé")
    ask("error", True)
    with suppress(ZeroDivisionError):
        gate.act(call("error"), lambda: 1 / 0)
    ask("repeated", True)
    gate.act(call("repeated"), lambda: "first")
    ask("repeated")
if version == "2":
    with gate.hold("python-1"):
        gate.act(call("carried"), lambda: "paid in format 2")
if "://" not in place:  # Only on SQLite could both packages serve one run.
    with gate.hold(f"both-{version}"):
        ask("by-python", True)
        gate.act(call("by-python"), lambda: "paid by python")
        ask("by-node", True)
with gate.hold(run):
    ask("killed", True)
    gate.act(call("killed"), die)
