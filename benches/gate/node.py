"""Starts `worker.mjs`."""

import json
import os
import subprocess
from pathlib import Path


def start(*arguments: object) -> subprocess.Popen[bytes]:
    command = ["node", str(Path(__file__).with_name("worker.mjs")), json.dumps(arguments)]
    environment = os.environ | {"NODE_EXTRA_CA_CERTS": ""}
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
