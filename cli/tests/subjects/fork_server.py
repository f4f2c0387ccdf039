"""`fork_server.py FIFO FOLDER:MODULE...` imports once what the tests would import at each start.

A client writes its process id to FIFO and stops itself. A fork of this server then takes its
place: it joins the client's process group, so that a kill of the group is real, takes over its
streams and its limit on the size of files, and runs the script that follows `-S` in its arguments.
The server prints a line once it listens, and ends with its own input.
"""

import gc
import os
import resource
import runpy
import select
import shutil
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path


def stand_in_for(client: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, client)
    for stream, (its, mode) in enumerate([(0, os.O_RDONLY), (4, os.O_WRONLY), (2, os.O_WRONLY)]):
        opened = os.open(f"/proc/{client}/fd/{its}", mode)
        os.dup2(opened, stream)
        os.close(opened)
    resource.setrlimit(resource.RLIMIT_FSIZE, resource.prlimit(client, resource.RLIMIT_FSIZE))
    words = Path(f"/proc/{client}/cmdline").read_text(encoding="utf-8").split("\0")[:-1]
    sys.argv = words[words.index("-S") + 1 :]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    os.kill(client, signal.SIGKILL)


fifo, *imports = sys.argv[1:]
for folder, module in (entry.rsplit(":", 1) for entry in imports):
    sys.path.append(folder)
    import_module(module)
import_module("pkgutil")  # runpy needs it.
# A collection in a fork would copy every page that it touches.
gc.freeze()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.mkfifo(fifo)
clients = os.open(fifo, os.O_RDWR)
print("listening", flush=True)

while sys.stdin not in select.select([sys.stdin, clients], [], [])[0]:
    for line in os.read(clients, 65536).split():
        if os.fork() == 0:
            try:
                stand_in_for(int(line))
            finally:
                os._exit(0)
shutil.rmtree(Path(fifo).parent)
