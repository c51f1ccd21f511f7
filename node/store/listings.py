"""The part of the units table that the in-memory index is built from."""

from collections.abc import Sequence

from pyroaring import BitMap

from cqnode.node.store.table import Table
from cqnode.node.store.unit import Listing
from cqnode.schema.tags import SEPARATOR

_SELECT = f"SELECT {', '.join(Listing._fields)} FROM units"


class Listings(Table):
    async def after(self, seq: int, limit: int) -> list[Listing]:
        return await self._db.run(f"{_SELECT} WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit)

    async def in_slots(self, slots: list[int]) -> list[Listing]:
        return await self._db.run(f"{_SELECT} WHERE slot IN ?", slots)

    async def tagged(self, folded_tags: Sequence[str]) -> list[Listing]:
        """Every unit with one of these tags in any spelling, and perhaps a few more."""
        # LIKE's own marks and its escape are made wildcards, and no more of them than a tag needs.
        loose = [tag.replace("\\", "_").replace("%", "_").replace(SEPARATOR, "%") for tag in folded_tags]
        clause = " OR ".join(["domains || '\n' LIKE ?"] * len(loose))
        patterns = [f"%tag:{tag}\n%" for tag in loose]
        return await self._db.run(f"{_SELECT} WHERE {clause}", *patterns) if loose else []

    async def marked(self, mark: str) -> BitMap:
        """Slots have no gaps, and most units are served, so it is the others that are read."""
        [(last,)] = await self._db.run("SELECT coalesce(max(slot), 0) FROM units")
        others = await self._db.run("SELECT slot FROM units WHERE marks NOT LIKE ?", f"%{mark}%")
        return BitMap(range(1, last + 1)) - BitMap([slot for (slot,) in others])
