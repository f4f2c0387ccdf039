"""The signal that stops the one request in flight, from the thread that reads the wire."""

import socket
from contextlib import suppress


class Cancelled(Exception):
    pass


class Signal:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.is_set = False
        self.connection: socket.socket | None = None

    def set(self) -> None:
        self.is_set = True
        if self.connection:
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)

    def watch(self, connection: socket.socket) -> None:
        """Breaks the connection when the signal comes."""
        self.connection = connection
        self.check()

    def check(self) -> None:
        if self.is_set:
            raise Cancelled


SIGNAL = Signal()
