"""Statements and transactions on SQLite: its locks, and the little of its dialect that queries leave out."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from pydantic_core import to_json

from cqnode.node.store.connection import LOCK_TIMEOUT_MS, SOLE_USE_TIMEOUT_MS, Connection, in_use
from cqnode.node.store.sqlite.handle import Handle
from cqnode.schema.errors import Unavailable

_SCRUB_TIMEOUT_MS = 100


class SqliteConnection(Connection):
    is_shared = False

    def __init__(self, handle: Handle, name: str) -> None:
        self.name = name
        self._handle = handle
        self._is_writing = False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        # SQLite ends a transaction by itself on a full disk. What came after would be committed alone.
        if self._is_writing and not self._handle.in_transaction:
            raise Unavailable(f"Cannot use {self.name}: the transaction failed. Nothing was changed")
        try:
            yield
        except sqlite3.IntegrityError, sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise Unavailable(f"Cannot use {self.name}: {error}. Nothing was changed") from error

    async def run(self, sql: str, *values: object) -> list[Any]:
        if " IN ?" in sql:
            sql = sql.replace(" IN ?", " IN (SELECT value FROM json_each(?))")
            values = tuple(to_json(value).decode() if isinstance(value, list) else value for value in values)
        with self._explained():
            return await self._handle.run(sql, values)

    async def insert(self, into: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        if rows:
            with self._explained():
                await self._handle.insert(into, rows, on_conflict)

    async def scan(self, sql: str) -> AsyncIterator[list[Any]]:
        with self._explained():
            async for rows in self._handle.scan(sql):
                yield rows

    def wiped(self, column: str) -> str:
        return f"{column} = zeroblob(length({column}))"

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        with self._explained():
            await self._handle.begin_writing()
        self._is_writing = True
        try:
            yield
            await self.run("COMMIT")
        finally:
            self._is_writing = False
            await self._roll_back()

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[None]:
        await self.run("BEGIN")
        try:
            yield
        finally:
            await self._roll_back()

    async def _roll_back(self) -> None:
        if self._handle.in_transaction:
            await self.run("ROLLBACK")

    async def scrub(self) -> bool:
        """Empty the write-ahead log, unless a reader is in the way."""
        await self.run(f"PRAGMA busy_timeout = {_SCRUB_TIMEOUT_MS}")
        try:
            [(blocked, _, _)] = await self.run("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            await self.run(f"PRAGMA busy_timeout = {LOCK_TIMEOUT_MS}")
        return not blocked

    async def columns(self) -> dict[str, list[str]]:
        """Every table, with its columns in order."""
        sql = """SELECT tables.name, columns.name
                 FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
                 WHERE tables.type = 'table' AND tables.name NOT GLOB 'sqlite_*' ORDER BY 1, columns.cid"""
        columns = defaultdict(list)
        for table, column in await self.run(sql):
            columns[table].append(column)
        return columns

    async def _read_version(self) -> int:
        [(version,)] = await self.run("PRAGMA user_version")
        return int(version)

    async def _write_version(self, version: int) -> None:
        await self.run(f"PRAGMA user_version = {version}")

    async def _define(self, statement: str) -> None:
        await self.run(statement)

    async def migrate(self) -> None:
        if not await self.version():
            await self._use_write_ahead_log()
        await super().migrate()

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

    async def lock_others_out(self) -> None:
        """Under a write-ahead log, a process holds a shared lock for as long as it has the file open."""
        await self.run(f"PRAGMA busy_timeout = {SOLE_USE_TIMEOUT_MS}")
        await self.run("PRAGMA locking_mode = EXCLUSIVE")
        try:
            async with self.transaction():
                pass
        except Unavailable as error:
            if getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise in_use(self.name) from None
            raise
