"""Long work on the event loop is done in turns, so that tag queries keep flowing."""

import asyncio
from time import perf_counter

TURN_SECONDS = 0.003


class Turn:
    def __init__(self) -> None:
        self._began = perf_counter()

    async def yield_if_over(self) -> None:
        """Not at every step: on a busy server, each yield waits for a whole round of requests."""
        if perf_counter() - self._began > TURN_SECONDS:
            await asyncio.sleep(0)
            self._began = perf_counter()
