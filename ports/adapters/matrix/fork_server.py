"""Loads a subject's libraries once, and forks a fresh process for each start of `start.py`.

The forked process takes the starter's pipes, folder, environment, namespaces and process group, and
dies when the starter does. It inherits nothing from any case: this process never serves one, and
the subject's script runs anew after the fork. Each process notes the libraries that it had to
import, and this one imports them before the next fork.
"""

import ctypes
import fcntl
import gc
import importlib
import marshal
import os
import runpy
import select
import signal
import socket
import ssl
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NoReturn

_LIBC = ctypes.CDLL(None, use_errno=True)


class ImportLog:
    """A finder that finds nothing, and notes what it is asked for in a file that forks share."""

    def __init__(self) -> None:
        self._file = TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._read = 0
        self._tried: set[str] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self._file.write(f"{name}\n".encode())

    def catch_up(self) -> None:
        """The subject's own modules are not on this process's path, so they are never loaded."""
        new = os.pread(self._file.fileno(), 1 << 24, self._read)
        self._read += len(new)
        for name in new.decode().split():
            if name not in self._tried:
                self._tried.add(name)
                with suppress(Exception):
                    importlib.import_module(name)
        if new:
            _build_models(self._tried)
            # A collection would touch every inherited object, and so copy its page.
            gc.freeze()


def _build_models(names: set[str]) -> None:
    """Pydantic builds many validators at their first use, which is in each process anew."""
    for name in [it for it in names if ":" in it]:
        module, _, model = name.partition(":")
        with suppress(Exception):
            getattr(sys.modules[module], model).model_rebuild()


def _note_model_builds(log: ImportLog) -> None:
    if (pydantic := sys.modules.get("pydantic")) is None:
        return
    rebuild = pydantic.BaseModel.model_rebuild.__func__

    def noted(model: type, /, *, _parent_namespace_depth: int = 2, **options: Any) -> Any:
        log.find_spec(f"{model.__module__}:{model.__name__}")
        depth = _parent_namespace_depth and _parent_namespace_depth + 1
        return rebuild(model, _parent_namespace_depth=depth, **options)

    pydantic.BaseModel.model_rebuild = classmethod(noted)


def _take_the_place(connection: socket.socket) -> list[str]:
    """Of the process at the other end, whose arguments it gives."""
    *pipes, user, network = socket.recv_fds(connection, 1, 5)[1]
    for number, pipe in enumerate(pipes):
        os.dup2(pipe, number)
        os.close(pipe)
    group, folder, arguments, environment = marshal.load(connection.makefile("rb"))
    if not os.path.samestat(os.fstat(network), os.stat("/proc/self/ns/net")):
        for namespace in (user, network):
            if _LIBC.setns(namespace, 0):
                raise OSError(ctypes.get_errno(), "the starter's namespace cannot be entered")
    os.setpgid(0, group)
    # The starter sends nothing more, so the next event on the connection is its death.
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([connection], [], [], 0)[0]:
        os._exit(1)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    return list(arguments)


def become_subject(connection: socket.socket, log: ImportLog) -> NoReturn:
    status = 1
    try:
        sys.argv = _take_the_place(connection)
        sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
        sys.meta_path.insert(0, log)
        _note_model_builds(log)
        runpy.run_path(sys.argv[0], run_name="__main__")
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            connection.send(str(status).encode())
        finally:
            os._exit(status)


def reap() -> None:
    """Ignoring SIGCHLD would do, but would hide the children's CPU time from `time`."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main(address: str) -> None:
    del sys.path[0]
    # The stage has no TLS, and every HTTP client would read all the machine's certificates.
    ssl.SSLContext.load_verify_locations = lambda *_, **__: None  # type: ignore[method-assign]
    ssl.SSLContext.set_default_verify_paths = lambda *_: None  # type: ignore[method-assign]
    log = ImportLog()
    listener = socket.create_server(address, family=socket.AF_UNIX)
    print("ready", flush=True)
    # Standard input ends when the matrix does, however that comes about.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        log.catch_up()
        if os.fork() == 0:
            listener.close()
            become_subject(connection, log)
        connection.close()
        reap()
    reap()


if __name__ == "__main__":
    main(*sys.argv[1:])
