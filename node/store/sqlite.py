"""One SQLite connection. What is particular to SQLite's dialect, locks and files is here."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Self

import aiosqlite
from pydantic_core import to_json

from cqnode.schema.errors import Conflict, Unavailable

MIGRATIONS = Path(__file__).with_name("migrations")

_BUSY_TIMEOUT_MS = 30_000
_SCRUB_TIMEOUT_MS = 100
_ROWS_PER_INSERT = 64
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # Without it, macOS acknowledges writes that a power cut would lose.
    "secure_delete = ON",
    "temp_store = MEMORY",
    "cache_size = -16000",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 67108864",
)


class Connection:
    def __init__(self, database: aiosqlite.Connection, path: Path) -> None:
        self._database = database
        self._path = path

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator[Self]:
        try:
            database = await aiosqlite.connect(path, isolation_level=None, timeout=_BUSY_TIMEOUT_MS / 1000)
        except sqlite3.DatabaseError as error:
            raise Unavailable(
                f"Cannot open {path}: {error}. Check the home folder's owner and mode"
            ) from None
        try:
            connection = cls(database, path)
            for pragma in _PRAGMAS:
                await connection.run(f"PRAGMA {pragma}")
            yield connection
        finally:
            await database.close()

    async def run(self, sql: str, *values: object) -> list[Any]:
        """Run one statement and return its rows. A list is bound to `IN ?`."""
        if " IN ?" in sql:
            sql = sql.replace(" IN ?", " IN (SELECT value FROM json_each(?))")
            values = tuple(to_json(value).decode() if isinstance(value, list) else value for value in values)
        try:
            return list(await self._database.execute_fetchall(sql, values))
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"Cannot use {self._path.name}: {error}. Nothing was changed") from error

    async def insert(self, into: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        """Many rows a statement, since each statement must win the interpreter's lock back."""
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            await self.run(f"INSERT INTO {into} VALUES {places} {on_conflict}", *chain.from_iterable(some))

    @staticmethod
    def wiped(column: str) -> str:
        """An assignment that destroys a value where it lies."""
        return f"{column} = zeroblob(length({column}))"

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        await self.run("BEGIN IMMEDIATE")
        try:
            yield
            await self.run("COMMIT")
        finally:
            if self._database.in_transaction:
                await self.run("ROLLBACK")

    async def scrub(self) -> bool:
        """Empty the write-ahead log, which still holds erased text. False if a reader was in the way."""
        await self.run(f"PRAGMA busy_timeout = {_SCRUB_TIMEOUT_MS}")
        try:
            [(blocked, _, _)] = await self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            await self.run(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_MS}")
        return not blocked

    async def migrate(self) -> None:
        """Run the migrations that are due, all or none."""
        scripts = sorted(MIGRATIONS.glob("*.sql"))
        if await self._version(len(scripts)) == len(scripts):
            return
        await self._use_write_ahead_log()
        async with self.transaction():
            for script in scripts[await self._version(len(scripts)) :]:
                for statement in script.read_text(encoding="utf-8").split(";\n"):
                    await self.run(statement)
            await self.run(f"PRAGMA user_version = {len(scripts)}")

    async def _version(self, newest: int) -> int:
        [(version,)] = await self.run("PRAGMA user_version")
        if version > newest:
            raise Conflict(
                f"{self._path} has format {version}, and this cqnode reads up to {newest}. Upgrade cqnode"
            )
        return int(version)

    async def _use_write_ahead_log(self) -> None:
        """When two processes make this switch at once, SQLite fails one of them without waiting."""
        for _ in range(50):
            try:
                await self.run("PRAGMA journal_mode = WAL")
            except Unavailable:
                await asyncio.sleep(0.02)
            else:
                return
        await self.run("PRAGMA journal_mode = WAL")
