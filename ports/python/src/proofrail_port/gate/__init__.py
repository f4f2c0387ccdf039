"""A gate around an agent framework's tools: an act needs its own approval, and runs at most once.

The PostgreSQL store is apart, in `proofrail_port.gate.postgres`.
"""

from proofrail_port.gate.api import Gate, HeldRun
from proofrail_port.gate.model import Answer, Review, RunBusyError, ToolCall
from proofrail_port.gate.store import Entries, SqliteStore, Store

__all__ = [
    "Answer",
    "Entries",
    "Gate",
    "HeldRun",
    "Review",
    "RunBusyError",
    "SqliteStore",
    "Store",
    "ToolCall",
]
