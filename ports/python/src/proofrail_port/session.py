"""Routes a method to what serves it, and holds what `initialize` opened (WIRE-4 to WIRE-10)."""

from collections.abc import Callable
from functools import partial

from proofrail_port import __version__, contracts, strict_json
from proofrail_port.canonical import canonical, digest
from proofrail_port.errors import BadParamsError, PortError, quote
from proofrail_port.params import Members, any_object, integer, string
from proofrail_port.store import Workspace
from proofrail_port.strict_json import Json, JsonObject

NAME = "proofrail-python"
PROTOCOL = 1


class UnknownMethodError(PortError):
    """The port does not serve the method."""


class NotInitializedError(PortError):
    """A contract's method came before `initialize`."""


class Session:
    """One client's state: the open workspace, and the contracts used on it so far."""

    def __init__(self) -> None:
        self._workspace: Workspace | None = None
        self._configs: dict[str, object] = {}
        self._services: dict[str, object] = {}

    def call(self, method: str, params: Json) -> JsonObject:
        """Runs a method on params from `parse_syntax`, or raises a `PortError`."""
        handler = self._route(method)
        strict_json.require_exact(params, "params")
        return handler(params)

    def close(self) -> None:
        """Forgets whatever is open."""
        if self._workspace is not None:
            self._workspace.close()
        self._workspace, self._configs, self._services = None, {}, {}

    def _route(self, method: str) -> Callable[[Json], JsonObject]:
        if method == "initialize":
            return self._initialize
        if method == "digest.json":
            return _digest_json
        name, _, verb = method.partition(".")
        if name not in contracts.SERVED or verb not in contracts.load(name).methods:
            served = ", ".join(contracts.SERVED)
            raise UnknownMethodError(f"there is no method {quote(method)}; contracts: {served}")
        return partial(contracts.load(name).methods[verb], self._service(name))

    def _service(self, name: str) -> object:
        if self._workspace is None:
            raise NotInitializedError(f"send initialize before any {name} method")
        if name not in self._services:
            config = self._configs[name] if name in self._configs else _read_config(name, {})
            self._services[name] = contracts.load(name).open(self._workspace, config)
        return self._services[name]

    def _initialize(self, params: Json) -> JsonObject:
        members = Members(params, "protocol", "dir", "config")
        if members.required("protocol", integer) != PROTOCOL:
            raise BadParamsError(f"params.protocol must be {PROTOCOL}")
        given = members.optional("config", any_object) or {}
        served = [name for name in contracts.SERVED if name in given]
        configs = {name: _read_config(name, given[name]) for name in served}
        workspace = Workspace(members.required("dir", string))

        # Only now that nothing can fail does the earlier workspace go (WIRE-6).
        self.close()
        self._workspace, self._configs = workspace, configs
        return {
            "protocol": PROTOCOL,
            "name": NAME,
            "version": __version__,
            "contracts": list(contracts.SERVED),
            "features": list(contracts.FEATURES),
        }


def _read_config(name: str, value: Json) -> object:
    return contracts.load(name).read_config(value, f"params.config.{name}")


def _digest_json(params: Json) -> JsonObject:
    text = Members(params, "text").required("text", string)
    form = canonical(strict_json.parse(text, "params.text"))
    return {"canonical": form, "sha256": digest(form)}
