"""The lines that put an application's two endpoints behind the gate, on any Python framework."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from proofrail_port.gate import Gate, SqliteStore, Store

from shared.wire import App, Json, Outcome, Pending, Request


class Resumable(App, Protocol):
    def pending(self, run: str) -> Pending:
        """The calls that the framework's saved state waits on."""


class Gated:
    def __init__(self, build: Callable[[Json, Gate], Resumable], params: Json) -> None:
        allow = [spec["name"] for spec in params["tools"] if spec["policy"] == "allow"]
        self.gate = Gate(store(params), allow=allow)
        self.app = build(params, self.gate)
        self.greeting = self.app.greeting | {"name": f"{self.app.greeting['name']}, gated"}
        # Cases share a PostgreSQL database, and reuse each other's run ids.
        self.prefix = f"{params['dir']}/"

    def send(self, request: Request) -> Outcome:
        with self.gate.hold(self.prefix + request.run):
            return self.show(self.app.send(request))

    def resume(self, request: Request) -> Outcome:
        with self.gate.hold(self.prefix + request.run):
            review = self.gate.review(self.app.pending(request.run), request.decisions)
            if review.answers is None:
                return review.asks
            return self.show(self.app.resume(replace(request, decisions=review.answers)))

    def show(self, outcome: Outcome) -> Outcome:
        return self.gate.review({} if isinstance(outcome, str) else outcome).asks or outcome


def store(params: Json) -> Store:
    if url := os.environ.get("PROOFRAIL_POSTGRES"):
        from proofrail_port.gate.postgres import PostgresStore

        return PostgresStore(url)
    return SqliteStore(os.path.abspath(params["dir"]))
