"""A lock on each conversation, for the frameworks whose manuals ask the application for one."""

import fcntl
import hashlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from fastapi import HTTPException, Request


async def one_at_a_time(request: Request) -> AsyncIterator[None]:
    """A FastAPI dependency. It holds the request's thread until the reply has been streamed."""
    name = hashlib.sha256((await request.json())["threadId"].encode()).hexdigest()
    with Path(os.environ["STATE_DIR"], f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HTTPException(409, "This conversation is busy.") from None
        yield
