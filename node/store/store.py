"""The store: transactions behind one writer.

Invariants:
- A change is one transaction, and its caller hears of it only once it is durable.
- Changes of one kind that wait at the same time share a transaction. One that fails does not fail the rest.
- By the time a caller hears of its change, this process's followers have seen it.
"""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from math import inf
from time import monotonic
from typing import Any, Self

from cqnode.node.store.accounts import Credentials, LoginAttempts, Users
from cqnode.node.store.ballots import Ballots
from cqnode.node.store.connection import Connection, Database, Use
from cqnode.node.store.facts import Facts
from cqnode.node.store.following import Following
from cqnode.node.store.history import History
from cqnode.node.store.listings import Listings
from cqnode.node.store.outbox import Links, Outbox, Replicas
from cqnode.node.store.peers import Invites, Peers
from cqnode.node.store.records import Records
from cqnode.node.store.sequence import Changes, write_positions
from cqnode.node.store.units import Units
from cqnode.node.store.vectors import Vectors
from cqnode.node.store.words import Words
from cqnode.schema.errors import Unavailable

POLL_SECONDS = 0.035
RETRY_SECONDS = 0.25
SCRUB_RETRY_SECONDS = 0.5
MAX_WAITING_WRITES = 4096
MAX_BATCH = 256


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
        self.outbox = Outbox(connection, changes)
        self.links = Links(connection, changes)
        self.replicas = Replicas(connection, changes)


# Takes many items, and gives each its result, or the error that its caller should get.
type Batch[Item, Result] = Callable[[Tables, list[Item]], Awaitable[Sequence[Result | Exception]]]
type _Waiting = list[tuple[Any, asyncio.Future[Any]]]


class Store(Following):
    def __init__(self, database: Database, writer: Connection, reader: Connection) -> None:
        super().__init__(reader)
        self.is_shared = writer.is_shared
        self.while_leased = database.while_leased
        self._database = database
        self.read = Tables(reader, Changes({}))
        self.commits = 0
        self.failed_commits = 0
        self._writer = writer
        self._waiting: dict[Batch[Any, Any], _Waiting] = {}
        self._writing: asyncio.Task[None] | None = None
        self._scrub_at = inf  # When the engine's files are next to be rid of erased text.

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, database: Database) -> AsyncIterator[Self]:
        async with database.connect(Use.WRITING) as writer:
            await writer.migrate()
            async with database.connect(Use.READING) as reader:
                store = cls(database, writer, reader)
                await store.catch_up()
                try:
                    yield store
                finally:
                    if store._writing:
                        await store._writing

    async def write[Result](self, change: Callable[[Tables], Awaitable[Result]]) -> Result:
        async def alone(tables: Tables, _: list[None]) -> list[Result]:
            return [await change(tables)]

        return await self.write_together(alone, None)

    async def write_together[Item, Result](self, batch: Batch[Item, Result], item: Item) -> Result:
        if self.writes_waiting >= MAX_WAITING_WRITES:
            raise Unavailable("The node has too many writes waiting. Try again shortly")
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(batch, []).append((item, done))
        self._wake_writer()
        return await done

    @property
    def writes_waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    async def keep_up(self) -> None:
        """Follow other processes' changes until cancelled."""
        self._scrub_at = monotonic()  # A process may have died between erasing and scrubbing.
        due, loop = asyncio.Event(), asyncio.get_running_loop()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._database.listen(due.set))
            while True:
                if self._scrub_at <= monotonic():
                    self._wake_writer()
                due.clear()
                timer = loop.call_later(POLL_SECONDS, due.set)
                if not await self._try_to_catch_up():
                    await asyncio.sleep(RETRY_SECONDS)
                await due.wait()
                timer.cancel()

    def _wake_writer(self) -> None:
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all(), context=contextvars.Context())

    async def _write_all(self) -> None:
        while True:
            if self._waiting:
                batch = next(iter(self._waiting))
                waiting = self._waiting.pop(batch)
                if rest := waiting[MAX_BATCH:]:
                    self._waiting[batch] = rest
                await self._commit(batch, waiting[:MAX_BATCH])
            if self._scrub_at <= monotonic():
                await self._scrub()
            if not self._waiting:
                return

    async def _scrub(self) -> None:
        """An attempt holds up writers, and a backup can be in its way for minutes."""
        self._scrub_at = monotonic() + SCRUB_RETRY_SECONDS
        with contextlib.suppress(Unavailable):
            if await self._writer.scrub():
                self._scrub_at = inf

    async def _commit(self, batch: Batch[Any, Any], waiting: _Waiting) -> None:
        try:
            async with self._writer.transaction():
                changes = Changes(await self._read_positions(self._writer))
                results = await batch(Tables(self._writer, changes), [item for item, _ in waiting])
                await write_positions(self._writer, changes)
        except Exception as error:
            if isinstance(error, Unavailable):
                self.failed_commits += 1
            elif len(waiting) > 1:
                for one in waiting:
                    await self._commit(batch, [one])
                return
            results = [error] * len(waiting)
        else:
            self.commits += 1
            if changes.erased_text:
                self._scrub_at = monotonic()
            await self._try_to_catch_up()
        for (_, done), result in zip(waiting, results, strict=True):
            if not done.cancelled():
                (done.set_exception if isinstance(result, Exception) else done.set_result)(result)
