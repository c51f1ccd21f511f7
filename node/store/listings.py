"""What the in-memory index is built from: a snapshot of it, and the units that have changed since."""

from cqnode.node.store.table import Table
from cqnode.node.store.unit import Listing


class Listings(Table):
    async def after(self, seq: int, limit: int) -> list[Listing]:
        return await self._db.run(
            """SELECT slot, seq, id, domains, context, marks, confirmed_at, coalesce(text_id, 0) FROM units
               WHERE seq > ? ORDER BY seq LIMIT ?""",
            *(seq, limit),
        )

    async def snapshot(self, aliases: str) -> bytes | None:
        rows = await self._db.run("SELECT body FROM index_snapshots WHERE aliases = ?", aliases)
        return rows[0][0] if rows else None

    async def snapshot_seq(self, aliases: str) -> int:
        [(seq,)] = await self._db.run(
            "SELECT coalesce(max(seq), 0) FROM index_snapshots WHERE aliases = ?", aliases
        )
        return int(seq)

    async def put_snapshot(self, seq: int, aliases: str, body: bytes) -> None:
        await self.erase_snapshot()
        await self._db.insert("index_snapshots", [(seq, aliases, body)])

    async def erase_snapshot(self) -> None:
        await self._db.run("DELETE FROM index_snapshots")
