"""The Python gate behind lines of JSON: `[method, arguments…]` in, `{value}` or `{error}` out."""

import json
import multiprocessing
import sys
import time

from proofrail_port import PortError
from proofrail_port.gate import Attempt, Gate, SqliteStore, Tool
from proofrail_port.gate.postgres import PostgresStore


class Worker:
    def __init__(self):
        self.store, self.held, self.attempts = None, {}, {}

    def open(self, place):
        self.close()
        self.store = PostgresStore(place) if "://" in place else SqliteStore(place)
        tools = {"send": Tool(idempotent=True)}
        self.gate = Gate(self.store, allow=["look", "send"], tools=tools)

    def close(self):
        for run in list(self.held):
            self.release(run)
        if self.store:
            self.store.close()

    def take(self, run):
        self.held[run] = self.gate.take(run)

    def release(self, run):
        self.held.pop(run).release()

    def review(self, run, call, *answers):
        review = self.held[run].review({"k": call}, answers)
        return {"ask": next(iter(review.asks)), "hasBegun": bool(review.begun)}

    def begin(self, run, call):
        step = self.held[run].begin(call)
        if isinstance(step, Attempt):
            self.attempts[step.key] = step
            return {"key": step.key}
        return {"state": step.state, "value": step.value}

    def finish(self, key, value):
        self.attempts.pop(key).finish(value)

    def list(self):
        return self.gate.acts.list()

    def settle(self, act, done, note):
        self.gate.acts.settle(act, done=done, note=note)

    def prune(self):
        return self.gate.acts.prune(0)

    def fork(self):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
        child.start()
        return child.pid


worker = Worker()
for line in sys.stdin:
    method, *arguments = json.loads(line)
    try:
        reply = {"value": getattr(worker, method)(*arguments)}
    except PortError as error:
        reply = {"error": getattr(error, "reason", type(error).__name__)}
    print(json.dumps(reply), flush=True)
