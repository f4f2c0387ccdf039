"""A run's only state: a file of entries, one a line, that is never rewritten.

An entry's `kind` is `user`, `assistant`, `decision`, `begun`, `result`, `summary` or `cancelled`.
Each call of an `assistant` entry has a `key` of the agent's own making, which later entries name.
"""

import fcntl
import json
import os
import threading
from pathlib import Path

from provider import Json


class Log:
    """Holds the run's lock, which dies with the process, until `close`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("a+b", buffering=0)
        self._writing = threading.Lock()
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.entries: list[Json] = []

    def load(self) -> None:
        content = self.path.read_bytes()
        whole = content[: content.rfind(b"\n") + 1]
        self.drop_torn_tail(len(whole))
        self.entries = [json.loads(line) for line in self.lines(whole.decode())]

    def close(self) -> None:
        self._file.close()

    def drop_torn_tail(self, size: int) -> None:
        self._file.truncate(size)

    def lines(self, text: str) -> list[str]:
        return text.split("\n")[:-1]

    def add(self, kind: str, **members: object) -> None:
        entry = {"kind": kind, **members}
        with self._writing:
            self.store(entry)
            self.entries.append(entry)

    def store(self, entry: Json) -> None:
        line = f"{json.dumps(entry, ensure_ascii=False)}\n".encode()
        if self._file.write(line) != len(line):
            raise OSError(f"{self.path} took only part of an entry")
        os.fsync(self._file.fileno())

    def of_kind(self, kind: str) -> list[Json]:
        return [entry for entry in self.entries if entry["kind"] == kind]

    def by_key(self, kind: str) -> dict[str, Json]:
        return {entry["key"]: entry for entry in self.of_kind(kind)}

    def calls(self) -> list[Json]:
        return [call for entry in self.of_kind("assistant") for call in entry["calls"]]

    def open_calls(self) -> list[Json]:
        results = self.by_key("result")
        return [call for call in self.calls() if call["key"] not in results]
