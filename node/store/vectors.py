"""What each model made of each approved text. Rows are appended, and erased where they lie."""

from collections.abc import Mapping

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table
from cqnode.node.store.words import Text


class Vectors(Table):
    async def lacking(self, model: str, seq: int, limit: int) -> list[tuple[int, Text]]:
        """The approved units changed after `seq` that have no vector, each with its own `seq`."""
        rows = await self._db.run(
            """SELECT seq, text_id, slot, body FROM units JOIN texts ON texts.id = text_id
               WHERE seq > ? AND status = 'approved'
               AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.text_id = units.text_id AND model = ?)
               ORDER BY seq LIMIT ?""",
            *(seq, model, limit),
        )
        return [(changed, Text(*text)) for changed, *text in rows]

    async def after(self, model: str, seq: int, limit: int) -> list[tuple[int, int, bytes]]:
        """(seq, slot, vector). An erased vector is all zeros."""
        return await self._db.run(
            "SELECT seq, slot, vector FROM vectors WHERE seq > ? AND model = ? ORDER BY seq LIMIT ?",
            *(seq, model, limit),
        )

    async def add(self, model: str, vectors: Mapping[int, bytes]) -> None:
        """By text. One that was erased while the model worked on it is left out."""
        live = await self._db.run("SELECT text_id, slot FROM units WHERE text_id IN ?", list(vectors))
        rows = [(self._changes.take(Topic.VECTORS), text, slot, model, vectors[text]) for text, slot in live]
        await self._db.insert("vectors", rows, "ON CONFLICT (text_id, model) DO NOTHING")

    async def erase(self, text_ids: list[int]) -> None:
        await self._db.run(f"UPDATE vectors SET {self._db.wiped('vector')} WHERE text_id IN ?", text_ids)
