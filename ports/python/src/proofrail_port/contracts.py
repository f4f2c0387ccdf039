"""The contracts that this port serves, each imported when it is first needed."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Generic, NamedTuple, TypeVar

from proofrail_port.params import Reader
from proofrail_port.store import Workspace
from proofrail_port.strict_json import Json, JsonObject

# Each is a subpackage whose `methods` module has a `CONTRACT`.
SERVED = ("approval", "lattice", "fold")
FEATURES = ("expiry", "idempotency-keys", "retries", "settlement")

Config = TypeVar("Config")
Service = TypeVar("Service")


class Contract(NamedTuple, Generic[Config, Service]):
    """How the wire reaches one contract's Python API."""

    read_config: Reader[Config]
    """Decodes the contract's member of `config`; it is given `{}` where that is absent."""

    open: Callable[[Workspace, Config], Service]
    """Makes the API object, at the contract's first call after each `initialize`."""

    methods: Mapping[str, Callable[[Service, Json], JsonObject]]
    """By verb, what decodes the params, calls the API and encodes the result."""


def load(name: str) -> Contract[Any, Any]:
    """Imports a contract named in `SERVED`."""
    contract: Contract[Any, Any] = import_module(f"proofrail_port.{name}.methods").CONTRACT
    return contract
