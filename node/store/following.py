"""Following the change sequence: how a process learns what it, or any other, has committed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping

from cqnode.node.store.connection import Connection
from cqnode.node.store.sequence import Topic, read_positions
from cqnode.schema.errors import Unavailable

CHECK_TIMEOUT_SECONDS = 3

log = logging.getLogger(__name__)


class Following:
    def __init__(self, reader: Connection) -> None:
        self.positions: dict[str, int] = {}
        self._reader = reader
        self._followers: dict[Topic, list[Callable[[], Awaitable[None]]]] = defaultdict(list)
        self._watching: dict[Topic, set[asyncio.Event]] = defaultdict(set)
        self._catching_up = asyncio.Lock()
        self._checking: asyncio.Task[None] | None = None
        self._is_closing = False
        self._is_behind = False
        self._went_back = False

    def follow(self, topic: Topic, follower: Callable[[], Awaitable[None]]) -> None:
        """Call `follower` after changes on `topic`, whichever process made them. It must not write."""
        self._followers[topic].append(follower)

    async def catch_up(self) -> None:
        async with self._catching_up:
            latest = await self._read_positions(self._reader)
            for topic in Topic:
                if latest.get(topic) != self.positions.get(topic):
                    for follower in self._followers[topic]:
                        await follower()
                    self.positions[topic] = latest[topic]
                    for moved in self._watching[topic]:
                        moved.set()

    async def check(self) -> None:
        """Raise unless the database answers soon, and this process is up to date with it."""
        # It is left to run, since cancelling a query is itself something that the database must answer.
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self.catch_up())
            self._checking.add_done_callback(lambda task: task.cancelled() or task.exception())
        checking = self._checking
        await asyncio.wait([checking], timeout=CHECK_TIMEOUT_SECONDS)
        if not checking.done():
            raise Unavailable(f"No answer from {self._reader.name} in {CHECK_TIMEOUT_SECONDS} s")
        checking.result()

    async def wait_beyond(self, seen: Mapping[str, int], *topics: Topic) -> bool:
        """Wait until one of `topics` has moved on from `seen`. False once the store is closing."""
        if not self._is_closing and all(self.positions.get(topic) == seen.get(topic) for topic in topics):
            moved = asyncio.Event()
            for topic in topics:
                self._watching[topic].add(moved)
            try:
                await moved.wait()
            finally:
                for topic in topics:
                    self._watching[topic].discard(moved)
        return not self._is_closing

    def end_waits(self) -> None:
        self._is_closing = True
        for moved in set().union(*self._watching.values()):
            moved.set()

    async def _read_positions(self, connection: Connection) -> dict[str, int]:
        """After a failover to a replica that lagged, what this process holds in memory is wrong for good."""
        known = list(self.positions.items())
        latest = await read_positions(connection)
        self._went_back |= any(latest.get(topic, 0) < seq for topic, seq in known)
        if self._went_back:
            raise Unavailable(f"Cannot use {connection.name}: it has gone back in time. Restart this server")
        return latest

    async def _try_to_catch_up(self) -> bool:
        """An outage is logged once, however long it lasts."""
        was_behind = self._is_behind
        try:
            await self.catch_up()
        except Exception:
            self._is_behind = True
            if not was_behind:
                log.exception("cannot follow the database's changes")
        else:
            self._is_behind = False
            if was_behind:
                log.info("following the database's changes again")
        return not self._is_behind
