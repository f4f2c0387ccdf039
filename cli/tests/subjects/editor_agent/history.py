"""A session as an append-only file of events, and the conversation that they add up to."""

import fcntl
import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rpc import Json


class History:
    """A message has a `role`, `text` and `calls`; a call gains `started` and then `result`."""

    def __init__(self, session_id: str) -> None:
        self.session_id = session_id
        self.path = Path.home() / ".editor_agent" / f"{session_id}.jsonl"
        self.writing = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self.messages: list[Json] = []
        self.calls: dict[str, Json] = {}
        self.allowed: set[str] = set()
        # The summary stands for the messages before `cut`.
        self.summary, self.cut = "", 0
        self.tokens = 0

    def create(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out for a turn; the system frees the lock at a kill."""
        with self.path.open("rb+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RuntimeError("Another process is working in this session.") from None
            # A kill can leave half a line.
            file.truncate(file.read().rfind(b"\n") + 1)
            yield

    def read(self) -> None:
        self.clear()
        for line in self.path.read_bytes().split(b"\n")[:-1]:
            self.apply(json.loads(line))

    def append(self, **event: object) -> None:
        with self.writing, self.path.open("a") as file:
            file.write(json.dumps(event) + "\n")
            file.flush()
            os.fsync(file.fileno())
            self.apply(event)

    def apply(self, event: Json) -> None:
        match event["event"]:
            case "message":
                self.messages.append(event)
                self.calls |= {call["id"]: call for call in event["calls"]}
                self.tokens = event.get("tokens", self.tokens)
            case "started":
                self.calls[event["id"]]["started"] = True
            case "result":
                self.calls[event["id"]].update(result=event["text"], failed=event["failed"])
            case "allowed":
                self.allowed.add(event["tool"])
            case "summary":
                self.summary, self.cut, self.tokens = event["text"], event["cut"], 0

    def open_calls(self) -> list[Json]:
        return [call for call in self.calls.values() if "result" not in call]
