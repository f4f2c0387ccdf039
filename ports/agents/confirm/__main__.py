"""Looks for one fault in one agent, with none of the harness's code, and says what it saw.

The exit status is 0 if the fault shows, 3 if it does not, and 4 if the trial could not tell.
"""

import argparse
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from editor import Editor, Inconclusive
from settings import AGENTS
from trials import approval, cancel, compaction, crashes, provider

TRIALS = approval.TRIALS | cancel.TRIALS | compaction.TRIALS | crashes.TRIALS | provider.TRIALS
# When the first process of a process namespace ends, so do all the others.
_ISOLATED = "unshare --user --map-root-user --net --pid --kill-child --mount-proc"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def try_out(agent: str, trial: str, folder: Path) -> int:
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("An agent runs only in namespaces of its own, with nothing but loopback.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    try:
        is_shown, seen = TRIALS[trial](Editor(AGENTS[agent], folder))
    except Inconclusive as reason:
        print(f"inconclusive: {reason}")
        return 4
    print(f"{'shown' if is_shown else 'not shown'}: {seen}")
    return 0 if is_shown else 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 ports/agents/confirm", description=__doc__)
    parser.add_argument("agent", choices=AGENTS, help="its program must be on PATH")
    parser.add_argument("trial", choices=TRIALS)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return try_out(options.agent, options.trial, options.inside)
    for program in ("unshare", AGENTS[options.agent].command.split()[0]):
        if not shutil.which(program):
            parser.error(f"there is no program {program!r} on PATH")
    with TemporaryDirectory() as folder:
        again = [sys.executable, *sys.argv, f"--inside={folder}"]
        return subprocess.run([*_ISOLATED.split(), *again], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
