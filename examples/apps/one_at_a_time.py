"""A lock on each conversation, for the frameworks whose manuals ask the application for one."""

import asyncio
import fcntl
import hashlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import Request


async def one_at_a_time(request: Request) -> AsyncIterator[None]:
    """A FastAPI dependency. It waits for the conversation, and holds it to the reply's end."""
    name = hashlib.sha256((await request.json())["threadId"].encode()).hexdigest()
    with Path(os.environ["STATE_DIR"], f"{name}.lock").open("w") as lock:
        await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        yield
