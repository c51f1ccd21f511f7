"""What the tables have in common."""

from collections.abc import Iterable
from typing import Any, ClassVar

from cqnode.node.store.connection import Connection
from cqnode.node.store.sequence import Changes


def overwriting(columns: Iterable[str], key: str = "id") -> str:
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{name} = excluded.{name}" for name in columns)


class Table:
    def __init__(self, connection: Connection, changes: Changes) -> None:
        self._db = connection
        self._changes = changes


class RowTable[Row: tuple[Any, ...]](Table):
    """A table whose columns are a named tuple's fields, the first being `id`."""

    name: ClassVar[str]
    row: ClassVar[Any]

    async def _where(self, clause: str, *values: object) -> list[Row]:
        columns = ", ".join(self.row._fields)
        rows = await self._db.run(f"SELECT {columns} FROM {self.name} WHERE {clause}", *values)
        return [self.row(*row) for row in rows]

    async def _first(self, clause: str, *values: object) -> Row | None:
        return next(iter(await self._where(clause, *values)), None)

    async def get(self, row_id: str) -> Row | None:
        return await self._first("id = ?", row_id)

    async def put(self, row: Row) -> None:
        columns = self.row._fields
        await self._db.insert(f"{self.name} ({', '.join(columns)})", [row], overwriting(columns[1:]))

    async def delete(self, row_id: str) -> None:
        await self._db.run(f"DELETE FROM {self.name} WHERE id = ?", row_id)
