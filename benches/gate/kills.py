"""Kills workers in mid-request, and holds the gate's record against a bank's.

A run makes one call. Whichever worker comes next, in either language, sends the same request again
until one has ended. The bank is a file for each run, with a line for each request that reached it.
"""

import os
import random
import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

import node
from proofrail_port.gate import (
    Acts,
    Done,
    Gate,
    HeldRun,
    NotDone,
    RunBusyError,
    SqliteStore,
    Tool,
    idempotency_key,
)
from proofrail_port.gate.postgres import PostgresStore

FAULTS = ("acts twice", "acts forgotten")
TOOLS = ("approved", "allowed", "idempotent", "looked-up")
# Node.js starts far slower than a fork, so it is killed less often, with more runs in flight.
NODE_EVERY = 20
RUNS = {"python": 4, "node": 20}
MOST_STEPS = {"python": 12, "node": 70}


def open_store(place: str) -> SqliteStore | PostgresStore:
    return PostgresStore(place) if "://" in place else SqliteStore(place)


def serve(place: str, bank: Path, runs: list[int], say: Callable[[str], object]) -> None:
    """What `worker.mjs` does too, there with ten runs at once."""

    def look_up(key: str, _: object) -> Done | NotDone:
        return Done("paid") if (bank / str(run)).read_text() else NotDone()

    def pay() -> str:
        say(f"tool {run}")
        time.sleep(0.0005)
        with (bank / str(run)).open("a") as account:
            account.write(f"{idempotency_key()}\n")
        time.sleep(0.0005)
        return "paid"

    tools = {"idempotent": Tool(idempotent=True), "looked-up": Tool(look_up=look_up)}
    gate = Gate(open_store(place), allow=["allowed"], tools=tools)
    for run in runs:
        say(f"start {run}")
        call = ("c1", TOOLS[run % len(TOOLS)], {"eur": run})
        held = take(gate, f"run-{run}")
        say(f"held {run}")
        if call[1] != "allowed":
            [ask] = held.review({"k": call}).asks
            say(f"asked {run}")
            held.review({"k": call}, [(ask, True)])
        say(f"approved {run}")
        say(f"{'paid' if held.act(call, pay) == 'paid' else 'unknown'} {run}")
        held.release()
        say(f"end {run}")


def take(gate: Gate, run: str) -> HeldRun:
    """A server takes a moment to see that a connection has gone."""
    for _ in range(6000):
        try:
            return gate.take(run)
        except RunBusyError:
            time.sleep(0.01)
    raise SystemExit(f"the hold of {run} outlived its process")


@contextmanager
def worker(
    language: str, place: str, bank: Path, runs: list[int]
) -> Iterator[tuple[int, Iterable[bytes]]]:
    """A worker's process id, and the steps that it reports. It must end, or be killed."""
    if language == "node":
        with node.start("serve", place, str(bank), runs) as process:
            yield process.pid, process.stdout or ()
        status = process.returncode
    else:
        reading, writing = os.pipe()
        if not (pid := os.fork()):
            try:
                serve(place, bank, runs, lambda step: os.write(writing, f"{step}\n".encode()))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        os.close(writing)
        with open(reading, "rb") as steps:
            yield pid, steps
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status not in (0, -signal.SIGKILL):
        raise SystemExit(f"a {language} worker failed with status {status}")


class Trial:
    """The runs of one store."""

    def __init__(self, place: str, bank: Path) -> None:
        self.place, self.bank = place, bank
        self.figures = Counter[str]()
        self._random = random.Random(1)
        self._numbers = count()
        self._waiting: list[int] = []
        self._told_paid: set[int] = set()
        self._started: set[int] = set()
        bank.mkdir(parents=True)

    def add_runs(self, waiting: int) -> None:
        """Opens accounts until this many runs wait."""
        for run in islice(self._numbers, max(0, waiting - len(self._waiting))):
            (self.bank / str(run)).touch()
            self._waiting.append(run)

    def kill(self, language: str) -> bool:
        """Whether the kill cut a request short. One that came too late is not counted."""
        self.add_runs(RUNS[language])
        last_steps = self._serve(language, self._random.randrange(MOST_STEPS[language]))
        cut = [step for step in last_steps.values() if step != "end"]
        self.figures[f"kills of {language}"] += bool(cut)
        self.figures[f"requests cut short in {language}"] += len(cut)
        self.figures["requests cut short after their tool began"] += cut.count("tool")
        return bool(cut)

    def audit(self) -> None:
        """Lets every request end, and then compares the record with the bank."""
        while self._waiting:
            self._serve("python", None)
        with open_store(self.place) as store:
            acts = Acts(store).list()
        states = {act["run"]: act["state"] for act in acts}
        self.figures["runs"] = len(self._started)
        self.figures["acts twice"] = len(acts) - len(states)
        self.figures["acts forgotten"] = 0
        for run in self._started:
            keys = (self.bank / str(run)).read_text().split()
            tool, state = TOOLS[run % len(TOOLS)], states.get(f"run-{run}")
            effects = len(set(keys) if tool == "idempotent" else keys)
            may_be_unknown = tool in ("approved", "allowed") and run not in self._told_paid
            is_true = (state == "ok" and effects > 0) or (state == "unknown" and may_be_unknown)
            self.figures["acts twice"] += effects > 1
            self.figures["acts forgotten"] += not is_true
            self.figures["acts left unknown"] += state == "unknown"
        self.figures["acts recovered by a retry"] = sum(act.get("attempts", 0) > 1 for act in acts)

    def _serve(self, language: str, kill_at: int | None) -> dict[int, str]:
        last_steps = {}
        runs = self._waiting[: RUNS[language]]
        with worker(language, self.place, self.bank, runs) as (pid, lines):
            for number, line in enumerate(lines):
                step, run = line.decode().split()
                last_steps[int(run)] = step
                if step == "paid":
                    self._told_paid.add(int(run))
                if number == kill_at:
                    time.sleep(self._random.random() / 1000)
                    os.kill(pid, signal.SIGKILL)
        self._started |= last_steps.keys()
        self._waiting = [run for run in self._waiting if last_steps.get(run) != "end"]
        return last_steps


def measure(kills: int, folder: Path, url: str) -> dict[str, float]:
    figures = Counter[str]()
    for kind, place in (("sqlite", str(folder / "store")), ("postgres", url)):
        open_store(place).close()
        trial, done = Trial(place, folder / kind), 0
        while done < kills // 2:
            done += trial.kill("python" if done % NODE_EVERY else "node")
        trial.audit()
        figures.update(trial.figures)
        figures["kills"] += done
    return dict(figures)
