"""A durable store of thread snapshots, which the framework leaves to the application."""

import json
import sqlite3
from dataclasses import asdict

from agent_framework.ag_ui import AGUIThreadSnapshot


class SqliteSnapshots:
    def __init__(self, path: str) -> None:
        self.sql = sqlite3.connect(path, isolation_level=None).execute
        self.sql("CREATE TABLE IF NOT EXISTS threads (scope, id, json, PRIMARY KEY (scope, id))")

    async def save(self, *, scope: str, thread_id: str, snapshot: AGUIThreadSnapshot) -> None:
        row = (scope, thread_id, json.dumps(asdict(snapshot)))
        self.sql("INSERT OR REPLACE INTO threads VALUES (?, ?, ?)", row)

    async def get(self, *, scope: str, thread_id: str) -> AGUIThreadSnapshot | None:
        rows = self.sql("SELECT json FROM threads WHERE (scope, id) = (?, ?)", (scope, thread_id))
        return next((AGUIThreadSnapshot(**json.loads(text)) for (text,) in rows.fetchall()), None)

    async def delete(self, *, scope: str, thread_id: str) -> bool:
        deleted = self.sql("DELETE FROM threads WHERE (scope, id) = (?, ?)", (scope, thread_id))
        return deleted.rowcount > 0

    async def clear(self, *, scope: str | None = None) -> None:
        self.sql("DELETE FROM threads WHERE scope = coalesce(?, scope)", (scope,))
