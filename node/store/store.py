"""The store: transactions behind one writer, and the change sequence that every process follows.

Invariants:
- A change is one transaction, and its caller hears of it only once it is durable.
- Changes of one kind that wait at the same time share a transaction. One that fails does not fail the rest.
- By the time a caller hears of its change, this process's followers have seen it.
"""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from cqnode.node.store.accounts import Credentials, LoginAttempts, Users
from cqnode.node.store.ballots import Ballots
from cqnode.node.store.facts import Facts
from cqnode.node.store.history import History
from cqnode.node.store.listings import Listings
from cqnode.node.store.peers import Invites, Peers
from cqnode.node.store.records import Records
from cqnode.node.store.sequence import Changes, Topic, read_positions, write_positions
from cqnode.node.store.sqlite import Connection
from cqnode.node.store.units import Units
from cqnode.node.store.vectors import Vectors
from cqnode.node.store.words import Words
from cqnode.schema.errors import Unavailable

POLL_SECONDS = 0.04
MAX_WAITING_WRITES = 4096
MAX_BATCH = 256

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Tables:
    def __init__(self, connection: Connection, changes: Changes) -> None:
        self.changes = changes
        self.facts = Facts(connection, changes)
        self.records = Records(connection, changes)
        self.units = Units(connection, changes)
        self.listings = Listings(connection, changes)
        self.words = Words(connection, changes)
        self.vectors = Vectors(connection, changes)
        self.ballots = Ballots(connection, changes)
        self.users = Users(connection, changes)
        self.credentials = Credentials(connection, changes)
        self.login_attempts = LoginAttempts(connection, changes)
        self.invites = Invites(connection, changes)
        self.peers = Peers(connection, changes)
        self.history = History(connection, changes)


# Takes many items, and gives each its result, or the error that its caller should get.
Batch = Callable[[Tables, list[Item]], Awaitable[Sequence[Result | Exception]]]
_Waiting = list[tuple[Any, asyncio.Future[Any]]]


class Store:
    def __init__(self, writer: Connection, reader: Connection) -> None:
        self.read = Tables(reader, Changes({}))
        self.positions: dict[str, int] = {}
        self._writer = writer
        self._reader = reader
        self._waiting: dict[Batch[Any, Any], _Waiting] = {}
        self._writing: asyncio.Task[None] | None = None
        self._followers: dict[Topic, list[Callable[[], Awaitable[None]]]] = defaultdict(list)
        self._watching: dict[Topic, set[asyncio.Event]] = defaultdict(set)
        self._is_closing = False
        self._catching_up = asyncio.Lock()
        self._log_holds_erased_text = False

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Self]:
        async with Connection.open(path) as writer:
            await writer.migrate()
            async with Connection.open(path) as reader:
                await reader.run("PRAGMA query_only = ON")
                store = cls(writer, reader)
                await store.catch_up()
                try:
                    yield store
                finally:
                    if store._writing:
                        await store._writing

    async def write(self, change: Callable[[Tables], Awaitable[Result]]) -> Result:
        async def alone(tables: Tables, _: list[None]) -> list[Result]:
            return [await change(tables)]

        return await self.write_together(alone, None)

    async def write_together(self, batch: Batch[Item, Result], item: Item) -> Result:
        if sum(map(len, self._waiting.values())) >= MAX_WAITING_WRITES:
            raise Unavailable("The node has too many writes waiting. Try again shortly")
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(batch, []).append((item, done))
        self._wake_writer()
        return await done

    def follow(self, topic: Topic, follower: Callable[[], Awaitable[None]]) -> None:
        """Call `follower` after changes on `topic`, whichever process made them. It must not write."""
        self._followers[topic].append(follower)

    async def catch_up(self) -> None:
        async with self._catching_up:
            latest = await read_positions(self._reader)
            for topic in Topic:
                if latest.get(topic) != self.positions.get(topic):
                    for follower in self._followers[topic]:
                        await follower()
                    self.positions[topic] = latest[topic]
                    for moved in self._watching[topic]:
                        moved.set()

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

    async def keep_up(self) -> None:
        """Follow other processes' changes until cancelled."""
        self._log_holds_erased_text = True  # A process may have died between erasing and scrubbing.
        while True:
            if self._log_holds_erased_text:
                self._wake_writer()
            await asyncio.sleep(POLL_SECONDS)
            await self._try_to_catch_up()

    async def _try_to_catch_up(self) -> None:
        try:
            await self.catch_up()
        except Exception:
            log.exception("cannot follow the database's changes")

    def _wake_writer(self) -> None:
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())

    async def _write_all(self) -> None:
        while True:
            if self._waiting:
                batch = next(iter(self._waiting))
                waiting = self._waiting.pop(batch)
                if rest := waiting[MAX_BATCH:]:
                    self._waiting[batch] = rest
                await self._commit(batch, waiting[:MAX_BATCH])
            if self._log_holds_erased_text:
                with contextlib.suppress(Unavailable):
                    self._log_holds_erased_text = not await self._writer.scrub()
            if not self._waiting:
                return

    async def _commit(self, batch: Batch[Any, Any], waiting: _Waiting) -> None:
        try:
            async with self._writer.transaction():
                changes = Changes(await read_positions(self._writer))
                results = await batch(Tables(self._writer, changes), [item for item, _ in waiting])
                await write_positions(self._writer, changes)
        except Exception as error:
            if len(waiting) > 1 and not isinstance(error, Unavailable):
                for one in waiting:
                    await self._commit(batch, [one])
                return
            results = [error] * len(waiting)
        else:
            self._log_holds_erased_text |= changes.erased_text
            await self._try_to_catch_up()
        for (_, done), result in zip(waiting, results, strict=True):
            if not done.cancelled():
                (done.set_exception if isinstance(result, Exception) else done.set_result)(result)
