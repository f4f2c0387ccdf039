"""200 runs that are all inside their tools at once, under a role that may have 10 connections."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import node
from proofrail_port.gate import Acts, Gate
from proofrail_port.gate.postgres import PostgresStore
from servers import Postgres

FAULTS = ("runs that did not finish on a pool of 10",)
RUNS, CONNECTIONS = 200, 10


def in_python(url: str, name: str) -> None:
    together = Barrier(RUNS, timeout=120)

    def serve(run: int) -> None:
        with gate.hold(f"{name}-{run}"):
            gate.act(("c1", "allowed", {}), together.wait)

    with PostgresStore(url, connections=CONNECTIONS) as store, ThreadPoolExecutor(RUNS) as threads:
        gate = Gate(store, allow=["allowed"])
        list(threads.map(serve, range(RUNS)))


def in_node(url: str, name: str) -> None:
    """There each tool also queries the gate's own pool."""
    with node.start("crowd", url, name, RUNS, CONNECTIONS) as process:
        process.wait(300)


def measure(server: Postgres) -> dict[str, float]:
    server.sql(
        f"CREATE ROLE app LOGIN PASSWORD '{server.password}' CONNECTION LIMIT {CONNECTIONS};"
        "GRANT ALL ON SCHEMA public TO app"
    )
    in_python(server.url(role="app"), "python")
    in_node(server.url(role="app"), "node")
    with server.bouncer(CONNECTIONS) as url:
        in_python(url, "python-pooled")
        in_node(url, "node-pooled")
    with PostgresStore(server.url()) as store:
        return {FAULTS[0]: 4 * RUNS - len(Acts(store).list(state="ok"))}
