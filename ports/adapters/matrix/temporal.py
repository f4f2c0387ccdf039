"""A Temporal server on loopback that lasts for one block."""

import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

VARIABLE = "PROOFRAIL_TEMPORAL"
_START_SECONDS = 120


@contextmanager
def server() -> Iterator[str]:
    """Gives its address. It is the server in Temporal's command line, with state in memory."""
    program = shutil.which("temporal")
    if program is None:
        raise SystemExit("`temporal` is not on PATH; conda-forge has it as temporalio-cli")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}"]
    probe_it = [program, "operator", "namespace", "describe", f"--address=127.0.0.1:{port}"]
    quiet, deadline = subprocess.DEVNULL, time.monotonic() + _START_SECONDS
    with (
        TemporaryDirectory(prefix="proofrail-temporal-") as home,
        subprocess.Popen(start, env={"HOME": home}, stdout=quiet, stderr=quiet) as process,
    ):
        try:
            while subprocess.call(probe_it, env={"HOME": home}, stdout=quiet, stderr=quiet):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("Temporal's server did not start")
                time.sleep(0.5)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()
