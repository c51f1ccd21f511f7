"""Sharing the event loop: long work lets other tasks run now and then."""

import asyncio
from time import perf_counter


class Turn:
    def __init__(self, seconds: float = 0.003) -> None:
        self._seconds = seconds
        self.begin()

    def begin(self) -> None:
        self._ends = perf_counter() + self._seconds

    async def yield_if_over(self) -> None:
        """Not at every step: on a busy server, each yield waits for a whole round of requests."""
        if perf_counter() > self._ends:
            await asyncio.sleep(0)
            self.begin()
