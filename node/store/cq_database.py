"""Another program's database: cq's local store or a cq server's, in SQLite or PostgreSQL. It is only read."""

import re
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite

from cqnode.schema.errors import Conflict, Invalid

SQLITE_HEADER = b"SQLite format 3\0"
POSTGRESQL_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")  # cq's server names its driver there.

type Row = Mapping[str, Any]
type _Fetch = Callable[[int], Awaitable[Any]]  # Gives a query's next rows, at most so many.

_ROWS_PER_FETCH = 250
_CONNECT_SECONDS = 10


class CqDatabase:
    """One snapshot of it. Older databases lack some tables and columns, so each row comes whole."""

    def __init__(self, query: Callable[[str], Awaitable[_Fetch]], columns: set[str], order: str) -> None:
        self._query = query
        self._tables = {column.rpartition(".")[0] for column in columns}
        self._order = order
        self.has_reviews = "knowledge_units.status" in columns
        self.is_local_store = not self.has_reviews and bool(
            self._tables & {"metadata", "knowledge_units_fts"}
        )
        if not {"knowledge_units.id", "knowledge_units.data"} <= columns:
            remedy = (
                "It is a cqnode's: use export, or backup and restore" if "records" in self._tables else ""
            )
            raise Invalid(f"That database has no table of cq's knowledge units. {remedy}".strip())

    async def count_units(self) -> int:
        fetch = await self._query("SELECT count(*) FROM knowledge_units")
        return int((await fetch(1))[0][0])

    def units(self) -> AsyncIterator[Row]:
        """Oldest first."""
        return self._rows("knowledge_units", self._order)

    async def users(self) -> list[Row]:
        return [row async for row in self._rows("users", "id")]

    async def api_keys(self) -> list[Row]:
        return [row async for row in self._rows("api_keys", "id")]

    async def _rows(self, table: str, order: str) -> AsyncIterator[Row]:
        if table in self._tables:
            fetch = await self._query(f"SELECT * FROM {table} ORDER BY {order}")
            while rows := await fetch(_ROWS_PER_FETCH):
                for row in rows:
                    yield dict(row)


def open_cq_database(source: Path | str) -> AbstractAsyncContextManager[CqDatabase]:
    """A SQLite file's path, or a PostgreSQL URL."""
    return _in_sqlite(source.resolve()) if isinstance(source, Path) else _in_postgresql(source)


@asynccontextmanager
async def _in_sqlite(path: Path) -> AsyncIterator[CqDatabase]:
    # Even to read, SQLite would make a log beside a file that has none, or fail where it cannot.
    # `immutable` prevents that by taking no lock, so the file is checked afterwards.
    is_idle = not any(Path(f"{path}-{log}").exists() for log in ("wal", "journal"))
    written_at = path.stat().st_mtime_ns
    try:
        async with aiosqlite.connect(f"{path.as_uri()}?mode=ro&immutable={is_idle}", uri=True) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="surrogateescape")

            async def query(sql: str) -> _Fetch:
                return (await database.execute(sql)).fetchmany

            await database.execute("BEGIN")
            # A virtual table's columns cannot be read without its extension, which may be missing.
            columns = await database.execute_fetchall(
                """SELECT name || '.' FROM sqlite_master WHERE type = 'table'
                   UNION SELECT 'knowledge_units.' || name FROM pragma_table_info('knowledge_units')"""
            )
            yield CqDatabase(query, {name for (name,) in columns}, "rowid")
    except sqlite3.Error as error:
        raise Invalid(f"Cannot read {path}: {error}. Stop what writes to it, or import a backup") from None
    if is_idle and path.stat().st_mtime_ns != written_at:
        raise Conflict(f"{path} changed while it was read, so some units may be missing. Import it again")


@asynccontextmanager
async def _in_postgresql(url: str) -> AsyncIterator[CqDatabase]:
    try:
        import asyncpg
    except ImportError:
        raise Invalid("Reading PostgreSQL needs an extra: pip install 'cqnode[postgres]'") from None
    failures = (asyncpg.PostgresError, asyncpg.InterfaceError)

    try:
        database = await asyncpg.connect(
            POSTGRESQL_SCHEME.sub("postgresql://", url), timeout=_CONNECT_SECONDS
        )
    except ValueError:  # Its message can quote a part of the password.
        raise Invalid("Write the URL as postgresql://USER:PASSWORD@HOST:PORT/NAME, percent-encoded") from None
    except (*failures, OSError) as error:
        raise Invalid(
            f"Cannot connect to cq's database: {str(error) or 'timed out'}. Check the URL"
        ) from None

    async def query(sql: str) -> _Fetch:
        fetch: _Fetch = (await database.cursor(sql)).fetch
        return fetch

    try:
        await database.transaction(isolation="repeatable_read", readonly=True).start()
        rows = await database.fetch(
            """SELECT table_name || '.' || column_name FROM information_schema.columns
               WHERE table_schema = ANY (current_schemas(false))"""
        )
        columns = {name for (name,) in rows}
        orders = (name for name in ("rowid", "created_at") if f"knowledge_units.{name}" in columns)
        yield CqDatabase(query, columns, next(orders, "id"))
    except failures as error:
        raise Invalid(f"Cannot read cq's database: {error}") from None
    finally:
        await database.close()
