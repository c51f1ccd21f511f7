"""Copying every table between a database of either engine and a SQLite file.

The file's own catalogue says which tables there are, so a new migration needs no change here.
"""

from pathlib import Path

from cqnode.node.store.connection import Connection, Database, Use
from cqnode.node.store.sqlite.connection import SqliteConnection
from cqnode.node.store.sqlite.database import Sqlite
from cqnode.schema.errors import Invalid


async def _copy(source: Connection, target: Connection, tables: dict[str, list[str]]) -> None:
    """In the order of their keys, so that rows with text are appended, as erasing needs them to be."""
    async with source.snapshot(), target.transaction():
        for table, columns in tables.items():
            names = ", ".join(columns)
            await target.run(f"DELETE FROM {table}")
            async for rows in source.scan(f"SELECT {names} FROM {table} ORDER BY 1"):
                await target.insert(f"{table} ({names})", rows)
    await target.scrub()


async def _require_sound(file: SqliteConnection) -> None:
    if (faults := await file.run("PRAGMA integrity_check(1)")) != [("ok",)]:
        raise Invalid(f"The backup's database is damaged: {faults[0][0]}")


async def save_tables(database: Database, path: Path) -> None:
    """As of one moment, into a new file. Writers go on meanwhile."""
    async with database.connect(Use.READING) as source, Sqlite(path).connect(Use.SOLE) as file:
        await file.migrate()
        await _copy(source, file, await file.columns())
        await _require_sound(file)


async def check_tables(path: Path) -> None:
    async with Sqlite(path).connect(Use.READING) as file:
        await _require_sound(file)


async def load_tables(path: Path, target: Connection) -> None:
    """Replace all that `target` holds, in one transaction."""
    async with Sqlite(path).connect(Use.READING) as file:
        await _copy(file, target, await file.columns())
