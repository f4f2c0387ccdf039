"""Faults at the end of a port's input."""

import signal

from proxy import Proxy


class SaysGoodbye(Proxy):
    def close(self) -> None:
        super().close()
        print("Goodbye.", flush=True)


class NeverExits(Proxy):
    def close(self) -> None:
        signal.pause()
