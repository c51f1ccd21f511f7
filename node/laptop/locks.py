"""Jobs that one process on a home does at a time. The system frees a lock when its holder dies."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cqnode.node.home import Home

_POLL_SECONDS = 0.02


@asynccontextmanager
async def turn(home: Home, job: str, wait_seconds: float) -> AsyncIterator[bool]:
    """Yields whether the turn came in time."""
    from filelock import FileLock, Timeout

    lock = FileLock(home.path / f"{job}.lock", blocking=False, mode=0o600)
    deadline = time.monotonic() + wait_seconds
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
    try:
        yield lock.is_locked
    finally:
        lock.release()
