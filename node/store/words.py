"""The stored word index: for each term, a Roaring bitmap of entries, each a level and a slot.

Invariant: it holds every text up to the last one indexed that has not been erased, and no other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from struct import pack, unpack
from typing import NamedTuple

from pyroaring import BitMap

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table, overwriting

SLOT_BITS = 28
LEVEL_BITS = 4
BLOCK_BITS = 13  # Adding or erasing a text rewrites the rows of one block, and a query reads all blocks.

_TERM_BITS = 32
_TERM_MASK = (1 << _TERM_BITS) - 1
_ROWS_PER_STEP = 512


class Text(NamedTuple):
    id: int
    slot: int
    body: bytes


class IndexedText(NamedTuple):
    id: int
    slot: int
    terms: bytes

    @classmethod
    def of(cls, text: Text, terms: Collection[int]) -> IndexedText:
        return cls(text.id, text.slot, pack(f"<{len(terms)}I", *terms))


class Words(Table):
    async def last_indexed(self) -> int:
        [(last,)] = await self._db.run("SELECT coalesce(max(id), 0) FROM indexed_texts")
        return int(last)

    async def lags_by_over(self, count: int) -> bool:
        sql = "SELECT 1 FROM texts WHERE id > ? ORDER BY id LIMIT 1 OFFSET ?"
        return bool(await self._db.run(sql, await self.last_indexed(), count))

    async def texts_after(self, text_id: int, limit: int) -> list[Text]:
        return await self._texts("text_id > ? ORDER BY text_id LIMIT ?", text_id, limit)

    async def texts_in(self, slots: list[int]) -> list[Text]:
        return await self._texts("slot IN ?", slots)

    async def _texts(self, condition: str, *values: object) -> list[Text]:
        sql = f"SELECT text_id, slot, body FROM units JOIN texts ON texts.id = text_id WHERE {condition}"
        return [Text(*row) for row in await self._db.run(sql, *values)]

    async def entries(self, terms: Collection[int]) -> dict[int, BitMap]:
        [(last,)] = await self._db.run("SELECT coalesce(max(id), 0) FROM postings")
        keys = [block << _TERM_BITS | term for block in range((last >> _TERM_BITS) + 1) for term in terms]
        entries = {term: BitMap() for term in terms}
        for key, some in (await self._read(keys)).items():
            entries[key & _TERM_MASK] |= some
        return entries

    async def add(
        self, texts: Sequence[IndexedText], blocks: Mapping[int, Mapping[int, Iterable[int]]]
    ) -> None:
        """`blocks` has the entries of `texts`, by block and then by term."""
        self._changes.take(Topic.WORDS)
        await self._db.insert("indexed_texts", texts)
        for block, entries in blocks.items():
            terms = iter(sorted(entries))
            while keys := [block << _TERM_BITS | term for term in islice(terms, _ROWS_PER_STEP)]:
                rows = await self._read(keys)
                for key in keys:
                    if key in rows:
                        rows[key].update(entries[key & _TERM_MASK])
                    else:
                        rows[key] = BitMap(entries[key & _TERM_MASK], optimize=False)
                await self._write(rows)

    async def erase(self, text_ids: list[int]) -> None:
        self._changes.take(Topic.WORDS)  # Even for texts not yet here: a process may be about to add them.
        gone: dict[int, BitMap] = defaultdict(BitMap)
        for slot, terms in await self._db.run(
            "SELECT slot, terms FROM indexed_texts WHERE id IN ?", text_ids
        ):
            entries = BitMap([level << SLOT_BITS | slot for level in range(1 << LEVEL_BITS)])
            for term in unpack(f"<{len(terms) // 4}I", terms):
                gone[slot >> BLOCK_BITS << _TERM_BITS | term] |= entries
        if gone:
            left = {key: entries - gone[key] for key, entries in (await self._read(list(gone))).items()}
            await self._write({key: entries for key, entries in left.items() if entries})
            await self._db.run("DELETE FROM postings WHERE id IN ?", [key for key in left if not left[key]])
            await self._db.run(f"UPDATE indexed_texts SET {self._db.wiped('terms')} WHERE id IN ?", text_ids)

    async def _read(self, keys: list[int]) -> dict[int, BitMap]:
        rows = await self._db.run("SELECT id, entries FROM postings WHERE id IN ?", keys)
        return {key: BitMap.deserialize(entries) for key, entries in rows}

    async def _write(self, rows: Mapping[int, BitMap]) -> None:
        serialised = [(key, entries.serialize()) for key, entries in rows.items()]
        await self._db.insert("postings", serialised, overwriting(["entries"]))
