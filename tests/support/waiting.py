"""Waiting for something that must happen. The limit only ends a test that has failed."""

import asyncio
import inspect
import time

LIMIT_SECONDS = 60


async def eventually(check, *arguments):
    """Call `check`, plain or async, until it gives something true, and return that."""
    deadline = time.monotonic() + LIMIT_SECONDS
    while True:
        result = check(*arguments)
        result = await result if inspect.isawaitable(result) else result
        if result:
            return result
        assert time.monotonic() < deadline, f"still {result!r}"
        await asyncio.sleep(0.02)
