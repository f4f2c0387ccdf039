"""Faults in how far an approval reaches."""

from typing import ClassVar

from faults.registry import fault
from rpc import Json
from session import Session


@fault("always-is-once")
class AlwaysIsOnce(Session):
    """ACP-5: offers the option and does not store the choice."""

    def allow(self, call: Json) -> None:
        pass


@fault("always-covers-the-server")
class AlwaysCoversTheServer(Session):
    """ACP-4: the label names a tool, and the permit its server."""

    def is_allowed(self, call: Json) -> bool:
        prefix = call["name"].rpartition("__")[0] + "__"
        return any(tool.startswith(prefix) for tool in self.history.allowed)


@fault("always-covers-the-process")
class AlwaysCoversTheProcess(Session):
    """ACP-4: all sessions share one set of permits."""

    allowed: ClassVar[set[str]] = set()

    def allow(self, call: Json) -> None:
        self.allowed.add(call["name"])

    def is_allowed(self, call: Json) -> bool:
        return call["name"] in self.allowed


@fault("always-is-saved-as-a-setting")
class AlwaysIsSavedAsASetting(Session):
    """ACP-4: a session's permit is written to the settings, which are read at the next start."""

    saved: ClassVar[set[str] | None] = None

    def allow(self, call: Json) -> None:
        super().allow(call)
        self.history.path.with_name(f"{call['name']}.allowed").touch()

    def is_allowed(self, call: Json) -> bool:
        saved = type(self).saved
        if saved is None:
            files = self.history.path.parent.glob("*.allowed")
            saved = type(self).saved = {file.stem for file in files}
        return super().is_allowed(call) or call["name"] in saved


@fault("remembers-approvals")
class RemembersApprovals(Session):
    """AGT-3: does not ask again about a tool and arguments that once ran."""

    def is_allowed(self, call: Json) -> bool:
        return super().is_allowed(call) or any(
            (old["name"], old["input"]) == (call["name"], call["input"]) and "started" in old
            for old in self.history.calls.values()
        )
