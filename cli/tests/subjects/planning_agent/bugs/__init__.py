"""The faults by name: each is a subclass of the sound agent with one bug."""

from bugs import compaction, guard, intake, plan, windows
from bugs.registry import FAULTS

__all__ = ["FAULTS", "compaction", "guard", "intake", "plan", "windows"]
