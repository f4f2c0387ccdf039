"""A sound ACP agent that is built unlike the reference; `--fault NAME` switches on one bug."""

import argparse
import os
import sys

from model import Messages, Model, Responses
from server import Server
from session import Session

WIRES: dict[str, type[Model]] = {"messages": Messages, "responses": Responses}


def choose_session(fault: str | None) -> type[Session]:
    if not fault:
        return Session
    # Imported late, so that the sound agent never loads a line of faulty code.
    from faults import FAULTS

    if fault not in FAULTS:
        sys.exit(f"There is no fault {fault}. The faults are: {', '.join(sorted(FAULTS))}")
    return FAULTS[fault]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("editor_agent", description=__doc__)
    parser.add_argument("--fault", default=os.environ.get("FAULT"), help="default: $FAULT")
    parser.add_argument("--wire", choices=WIRES, default="messages")
    parser.add_argument("--window", type=int, default=20_000, help="the model's window in tokens")
    options = parser.parse_args()
    Server(choose_session(options.fault), WIRES[options.wire](), options.window).serve()
