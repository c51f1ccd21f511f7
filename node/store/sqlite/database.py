"""Opening a SQLite file, so that each commit is durable and erased text is overwritten."""

import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from cqnode.node.store.connection import Use
from cqnode.node.store.sqlite.connection import SqliteConnection
from cqnode.node.store.sqlite.handle import Handle
from cqnode.schema.errors import Unavailable

_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # Without it, macOS acknowledges writes that a power cut would lose.
    "secure_delete = ON",
    "temp_store = MEMORY",
    "cache_size = -16000",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
)


@dataclass(frozen=True)
class Sqlite:
    path: Path

    @asynccontextmanager
    async def connect(self, use: Use) -> AsyncIterator[SqliteConnection]:
        async with AsyncExitStack() as stack:
            try:
                handle = await stack.enter_async_context(Handle.open(self.path, use is Use.READING))
            except sqlite3.DatabaseError as error:
                raise Unavailable(
                    f"Cannot open {self.path}: {error}. Check the home folder's owner and mode"
                ) from None
            connection = SqliteConnection(handle, self.path.name)
            for pragma in _PRAGMAS:
                await connection.run(f"PRAGMA {pragma}")
            if use is Use.READING:
                await connection.run("PRAGMA query_only = ON")
            if use is Use.SOLE:
                await connection.lock_others_out()
            yield connection

    async def listen(self, committed: Callable[[], None]) -> None:
        """SQLite tells no process of another's commits."""

    async def while_leased(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """A home folder has one server."""
        await work()
