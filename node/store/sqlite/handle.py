"""Where a statement runs: on the event loop if it is brief, and otherwise on aiosqlite's thread.

A trip to the thread costs as much as several look-ups, and more while the loop is busy, since each row
must win the interpreter's lock back. Waiting, for a lock or for a commit, is always done on the thread.

A small transaction thus runs straight to its commit, and the loop answers other callers during the flush.
"""

import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import aiosqlite

from cqnode.node.store.connection import LOCK_TIMEOUT_MS, ROWS_PER_SCAN
from cqnode.sync.turns import Turn

_TURN_SECONDS = 0.01
_BRIEF_SECONDS = 0.001
_STEPS_PER_CHECK = 500
_ROWS_PER_INSERT = 64


@contextmanager
def _unless_held_up() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_INTERRUPT", "SQLITE_BUSY")):
            raise


class Handle:
    def __init__(self, threaded: aiosqlite.Connection, direct: sqlite3.Connection) -> None:
        self._threaded = threaded
        self._direct = direct
        self._turn = Turn(_TURN_SECONDS)

    @classmethod
    @asynccontextmanager
    async def open(cls, path: Path, is_for_many: bool) -> AsyncIterator[Self]:
        """One caller's statements come in turn, so the loop and the thread can share a connection.

        For many callers the loop has its own, and a look-up never waits behind a long query.
        """

        def connect(timeout_ms: int) -> sqlite3.Connection:
            return sqlite3.connect(
                path, timeout=timeout_ms / 1000, isolation_level=None, check_same_thread=False
            )

        connection = connect(LOCK_TIMEOUT_MS)
        async with aiosqlite.Connection(lambda: connection, ROWS_PER_SCAN) as threaded:
            with closing(connect(0)) if is_for_many else nullcontext(connection) as direct:
                yield cls(threaded, direct)

    @property
    def in_transaction(self) -> bool:
        return self._threaded.in_transaction

    async def run(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        if sql.startswith("SELECT") and self._direct.in_transaction == self.in_transaction:
            await self._turn.yield_if_over()
            with _unless_held_up():
                return self._select_briefly(sql, values)
        rows = await self._threaded.execute_fetchall(sql, values)
        self._turn.begin()
        return list(rows)

    def _select_briefly(self, sql: str, values: Sequence[object]) -> list[Any]:
        deadline = perf_counter() + _BRIEF_SECONDS
        self._direct.set_progress_handler(lambda: perf_counter() > deadline, _STEPS_PER_CHECK)
        try:
            return self._direct.execute(sql, values).fetchall()
        finally:
            self._direct.set_progress_handler(None, 0)

    async def begin_writing(self) -> None:
        [(timeout_ms,)] = self._direct.execute("PRAGMA busy_timeout")
        self._direct.execute("PRAGMA busy_timeout = 0")
        try:
            with _unless_held_up():
                self._direct.execute("BEGIN IMMEDIATE")
        finally:
            self._direct.execute(f"PRAGMA busy_timeout = {timeout_ms}")
        if not self.in_transaction:
            await self.run("BEGIN IMMEDIATE")

    async def insert(self, into: str, rows: Sequence[Sequence[object]], on_conflict: str) -> None:
        """Within a transaction. On the thread, a statement takes many rows."""
        row = f"({','.join('?' * len(rows[0]))})"
        if len(rows) <= _ROWS_PER_INSERT:
            self._direct.executemany(f"INSERT INTO {into} VALUES {row} {on_conflict}", rows)
            return
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            sql = f"INSERT INTO {into} VALUES {','.join([row] * len(some))} {on_conflict}"
            await self.run(sql, [*chain.from_iterable(some)])

    async def scan(self, sql: str) -> AsyncIterator[list[Any]]:
        cursor = await self._threaded.execute(sql)
        while rows := list(await cursor.fetchmany(ROWS_PER_SCAN)):
            yield rows
