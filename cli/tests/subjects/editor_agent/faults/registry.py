"""Gives each faulty session the name that `--fault` takes."""

from collections.abc import Callable

from session import Session

FAULTS: dict[str, type[Session]] = {}


def fault(name: str) -> Callable[[type[Session]], type[Session]]:
    def register(session_class: type[Session]) -> type[Session]:
        FAULTS[name] = session_class
        return session_class

    return register
