"""JSON-RPC in both directions over a pair of pipes, as ACP and MCP both use it."""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import IO, Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


def background(work: Callable[..., T], *arguments: object) -> Future[T]:
    """Runs `work` on a thread that can be abandoned: it does not keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Peer:
    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self.source, self.sink = source, sink
        self.writing = threading.Lock()
        self.numbers = itertools.count(1)
        self.waiting: dict[str, Future[Json]] = {}

    def send(self, **members: object) -> None:
        with self.writing:
            self.sink.write(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")
            self.sink.flush()

    def request(self, method: str, params: Json) -> Future[Json]:
        request_id = f"request-{next(self.numbers)}"
        future: Future[Json] = Future()
        self.waiting[request_id] = future
        self.send(id=request_id, method=method, params=params)
        return future

    def listen(self, handle: Callable[[Json], None]) -> None:
        """Settles requests with their responses, and passes every other message to `handle`."""
        for line in self.source:
            message = json.loads(line)
            if "method" in message:
                handle(message)
            elif future := self.claim(message.get("id")):
                if "error" in message:
                    future.set_exception(RuntimeError(message["error"]["message"]))
                else:
                    future.set_result(message["result"])
        while self.waiting:
            self.waiting.popitem()[1].set_exception(EOFError("The other side has gone."))

    def claim(self, request_id: str) -> Future[Json] | None:
        return self.waiting.pop(request_id, None)
