"""Statements and transactions on PostgreSQL. A connection that breaks is replaced at its next use."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import asyncpg
from asyncpg.pool import PoolConnectionProxy

from cqnode.node.store.connection import ROWS_PER_SCAN, Connection
from cqnode.node.store.postgres import dialect
from cqnode.node.store.postgres.failures import NAME, NOTHING_CHANGED, explained
from cqnode.schema.errors import Unavailable

COMMITS_CHANNEL = "cqnode"
_VERSION_TABLE = "cqnode_format"
_DEFINING_SECONDS = 3600
_RELEASE_SECONDS = 1


def lock_key(name: str) -> str:
    """The key of an advisory lock. Such keys are particular to a database."""
    return f"hashtextextended('cqnode {name}', 0)"


class PostgresConnection(Connection):
    is_shared = True
    name = NAME

    def __init__(self, pool: asyncpg.Pool, process: str) -> None:
        self._pool = pool
        self._process = process
        # The pool lets a newcomer overtake those who wait, and a busy server would starve some of them.
        self._in_turn = asyncio.Semaphore(pool.get_max_size())
        self._held: PoolConnectionProxy | None = None

    @asynccontextmanager
    async def _session(self, outcome: str = NOTHING_CHANGED) -> AsyncIterator[PoolConnectionProxy]:
        """The transaction's connection, or else any."""
        with explained(outcome):
            if self._held:
                yield self._held
            else:
                async with self._in_turn:
                    session = await self._pool.acquire()
                    try:
                        yield session
                    finally:
                        await self._release(session)

    async def _release(self, session: PoolConnectionProxy) -> None:
        """It waits for a cancelled query to end. If the database hangs, the connection is dropped."""
        with suppress(Unavailable), explained():
            await self._pool.release(session, timeout=_RELEASE_SECONDS)

    async def run(self, sql: str, *values: object) -> list[Any]:
        async with self._session() as session:
            rows = await session.fetch(dialect.query(sql), *dialect.storable(values))
        return list(map(tuple, rows))

    async def insert(self, into: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        """asyncpg sends all the rows before it waits for an answer."""
        if rows:
            sql = dialect.query(f"INSERT INTO {into} VALUES ({','.join('?' * len(rows[0]))}) {on_conflict}")
            async with self._session() as session:
                await session.executemany(sql, map(dialect.storable, rows))

    async def scan(self, sql: str) -> AsyncIterator[list[Any]]:
        await self._execute(f"DECLARE scan NO SCROLL CURSOR FOR {sql}")
        # The statement's text differs by query, since asyncpg remembers each one's columns.
        while rows := await self.run(f"FETCH {ROWS_PER_SCAN} FROM scan -- {sql}"):
            yield rows
        await self._execute("CLOSE scan")

    def wiped(self, column: str) -> str:
        return f"{column} = decode(repeat('00', length({column})), 'hex')"

    def transaction(self) -> AbstractAsyncContextManager[None]:
        """The lock is let go only once the commit is visible, so the sequence is in commit order."""
        return self._between(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({lock_key('writer')})",
            # NOTIFY fails in a transaction that has failed, where COMMIT would roll back without a word.
            f"NOTIFY {COMMITS_CHANNEL}, '{self._process}'; COMMIT",
        )

    def snapshot(self) -> AbstractAsyncContextManager[None]:
        return self._between("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "COMMIT")

    @asynccontextmanager
    async def _between(self, begin: str, end: str) -> AsyncIterator[None]:
        with explained():
            held = self._held = await self._pool.acquire()
        try:
            await self._execute(begin)
            yield
            await self._execute(end, "The change may have been made, and it is safe to try again")
        except BaseException:
            with suppress(Unavailable):
                await self._execute("ROLLBACK")
            raise
        finally:
            self._held = None
            await self._release(held)

    async def _execute(self, sql: str, outcome: str = NOTHING_CHANGED) -> None:
        async with self._session(outcome) as session:
            await session.execute(sql)

    async def scrub(self) -> bool:
        """Old row versions are for autovacuum to reclaim."""
        return True

    async def _read_version(self) -> int:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        if not await self.run(sql, _VERSION_TABLE):
            return 0
        [(version,)] = await self.run(f"SELECT max(version) FROM {_VERSION_TABLE}")
        return int(version)

    async def _write_version(self, version: int) -> None:
        await self._execute(f"CREATE TABLE IF NOT EXISTS {_VERSION_TABLE} (version BIGINT NOT NULL)")
        await self.insert(_VERSION_TABLE, [(version,)])

    async def _define(self, statement: str) -> None:
        async with self._session() as session:
            await session.execute(dialect.definition(statement), timeout=_DEFINING_SECONDS)
