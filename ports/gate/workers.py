"""Starts the workers, and calls them."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

HERE = Path(__file__).parent
LANGUAGES = ("python", "node")
BUSY = "RunBusyError"


class GateError(Exception):
    pass


class Worker:
    def __init__(self, language):
        commands = {"python": [sys.executable, "worker.py"], "node": ["node", "worker.mjs"]}
        paths = {"PYTHONPATH": str(HERE.parent / "python/src"), "NODE_EXTRA_CA_CERTS": ""}
        self.process = subprocess.Popen(
            commands[language],
            cwd=HERE,
            env=os.environ | paths,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, method):
        return partial(self.call, method)

    def call(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if "error" in reply:
            raise GateError(reply["error"])
        return reply["value"]

    def take_when_free(self, run):
        """A server takes a moment to see that a connection has gone."""
        for _ in range(1000):
            try:
                return self.take(run)
            except GateError as error:
                if str(error) != BUSY:
                    raise
                time.sleep(0.02)
        raise AssertionError("the run stayed busy")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self.process.stdout.close()
