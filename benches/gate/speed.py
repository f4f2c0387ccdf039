"""A gated act beside a DBOS step, and on a store that is empty beside one that is full."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count, pairwise
from pathlib import Path
from statistics import median

import node
import psycopg
from dbos import DBOS
from kills import open_store
from proofrail_port.canonical import digest
from proofrail_port.gate import Acts, Gate
from proofrail_port.gate.record import columns, now, seal
from proofrail_port.gate.sqlite_file import File
from servers import Postgres

ROUNDS, WARM_UP = 300, 20
ACTS_IN_A_RUN = 10
COLUMNS = "(key, value, run, state, changed)"

Job = Callable[[], float]


def rows(acts: int) -> Iterator[tuple[str, str, *tuple[str | None, ...]]]:
    """Acts as the gate writes them. Made one by one, a million would take two million syncs."""
    times = dict.fromkeys(("askedAt", "decidedAt", "startedAt", "endedAt", "changedAt"), now())
    rest = {"tool": "pay", "state": "ok", "attempts": 1, "result": "paid", "ask": "0" * 32, **times}
    for key, number in sorted((f"{digest(str(it))[:32]}-1", it) for it in range(acts)):
        call = {"run": f"old-{number // ACTS_IN_A_RUN}", "callId": str(number), "arguments": "{}"}
        value = seal(key, {"id": key, **call, **rest})
        yield key, value.decode(), *columns(value)


def fill_postgres(url: str, acts: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        with connection.cursor().copy(f"COPY proofrail_entries {COLUMNS} FROM STDIN") as copy:
            for row in rows(acts):
                copy.write_row(row)
        connection.execute("VACUUM ANALYZE proofrail_entries")
        connection.execute("CHECKPOINT")


def fill_sqlite(folder: str, acts: int) -> None:
    file, seals = File(Path(folder, ".proofrail/gate.sqlite3")), [("", ""), ("z", "")]
    with file.transaction(writes=True) as tables:
        tables.execute("PRAGMA cache_size = -500000")
        for row in rows(acts):
            tables.execute(f"INSERT INTO entries {COLUMNS} VALUES (?, ?, ?, ?, ?)", row)
            seals.append((digest(row[0]), digest(row[1])[:16]))
        for (key, value), (following, _) in pairwise(sorted(seals)):
            tables.save_seal(key, following, value)
    file.close()


def timed(step: Callable[[], object]) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def in_python(stack: ExitStack, place: str) -> Job:
    """An allowed act in a run that is held. An approved one makes the same two writes."""
    gate = Gate(stack.enter_context(open_store(place)), allow=["allowed"])
    held, numbers = stack.enter_context(gate.hold("python")), count()
    return lambda: timed(lambda: held.act((str(next(numbers)), "allowed", {}), lambda: "paid"))


def in_node(stack: ExitStack, place: str) -> Job:
    process = stack.enter_context(node.start("time", place))

    def act() -> float:
        assert process.stdin
        assert process.stdout
        process.stdin.write(b"\n")
        process.stdin.flush()
        return float(process.stdout.readline())

    return act


def by_turns(jobs: dict[str, Job]) -> dict[str, list[float]]:
    """In a new order each round, so that no job always follows the same one."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    order = random.Random(1)
    for _ in range(WARM_UP + ROUNDS):
        for name in order.sample(list(jobs), len(jobs)):
            times[name].append(jobs[name]())
    return {name: sorted(samples[WARM_UP:]) for name, samples in times.items()}


def measure(acts: int, folder: Path, server: Postgres) -> dict[str, float]:
    server.sql("CREATE SCHEMA filled")
    places = {
        "PostgreSQL": server.url(),
        "full PostgreSQL": server.url() + "?options=-csearch_path%3Dfilled",
        "SQLite": str(folder / "empty"),
        "full SQLite": str(folder / "full"),
    }
    for place in places.values():
        with open_store(place) as store:
            Acts(store).list()
    fill_postgres(places["full PostgreSQL"], acts)
    fill_sqlite(places["full SQLite"], acts)

    DBOS(config={"name": "baseline", "system_database_url": server.url(), "log_level": "ERROR"})

    @DBOS.step()
    def step() -> str:
        return "paid"

    @DBOS.workflow()
    def workflow() -> dict[str, list[float]]:
        return by_turns({"DBOS": lambda: timed(step), **jobs})

    with ExitStack() as stack:
        jobs = {
            f"{language} on {name}": job(stack, place)
            for language, job in (("Python", in_python), ("Node.js", in_node))
            for name, place in places.items()
        }
        DBOS.launch()
        stack.callback(DBOS.destroy)
        times = workflow()
    steps = server.sql("SELECT count(*) FROM dbos.operation_outputs")
    assert steps == [(WARM_UP + ROUNDS,)], "DBOS did not record each step"

    figures = {f"ms: {name}": 1000 * median(samples) for name, samples in times.items()}
    for name, samples in times.items():
        baseline = name.replace("full ", "") if "full" in name else "DBOS"
        if "full" in name or "PostgreSQL" in name:
            for what, at in (("", ROUNDS // 2), (", first decile", ROUNDS // 10)):
                figures[f"{name} / {baseline}{what}"] = samples[at] / times[baseline][at]
    return {name: round(figure, 3) for name, figure in figures.items()}
