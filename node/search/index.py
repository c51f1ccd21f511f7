"""A Roaring bitmap of unit slots for every term, where a term is `field:value`."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from heapq import nlargest

from pyroaring import BitMap

from cqnode.node.search.snapshot import Contents
from cqnode.node.store.unit import Listing
from cqnode.schema.tags import Aliases
from cqnode.schema.times import DAY_MS

_NOTHING = BitMap()
_SPELLED_FREELY = frozenset(["tag", "language", "framework"])
_CONTENT = [*_SPELLED_FREELY, "tags", "pattern"]
_FEW = 24  # Up to this many slots, comparing their ids costs less than another bitmap operation.


def _split(terms: str) -> list[tuple[str, str]]:
    return [term.partition(":")[::2] for term in terms.split("\n") if term]


class Index:
    """Bitmaps that it returns are its own: read them, combine them, never change them."""

    def __init__(self, aliases: Aliases, contents: Contents | None = None) -> None:
        self.aliases = aliases
        self.contents = contents or Contents()
        self._fields = self.contents.fields
        self._ids = self.contents.ids
        self._spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
        for field in _SPELLED_FREELY:
            for value in self._fields[field]:
                self._spellings[field, aliases.key(value)].add(value)
        self._key_of_term = lru_cache(1 << 16)(lambda term: aliases.key(term.removeprefix("tag:")))
        self._levels: dict[object, list[tuple[int, BitMap]]] = {}
        self._cut_ids()

    def having(self, field: str, value: object) -> BitMap:
        return self._fields[field].get(str(value), _NOTHING)

    def values(self, field: str) -> Mapping[str, BitMap]:
        return self._fields[field]

    def matching(self, field: str, values: Iterable[str]) -> BitMap:
        """The units that have any of these values, under any spelling or alias."""
        bitmaps = self._fields[field]
        keys = map(self.aliases.key, values)
        found = [bitmaps[spelling] for key in keys for spelling in self._spellings.get((field, key), ())]
        return BitMap.union(*found) if len(found) > 1 else found[0] if found else _NOTHING

    def confidence_levels(self, viewer: object) -> list[tuple[int, BitMap]]:
        """The units at each confidence, as an audience or `review` sees it, highest first."""
        if viewer not in self._levels:
            levels = self._fields[f"confidence-{viewer}"].items()
            self._levels[viewer] = sorted(((int(level), slots) for level, slots in levels), reverse=True)
        return self._levels[viewer]

    def id_of(self, slot: int) -> str:
        return self._ids[slot]

    def unconfirmed_since(self, time: int) -> BitMap:
        last_day, times = time // DAY_MS, self.contents.confirmed_at
        partly = BitMap([slot for slot in self.having("confirmed", last_day) if times[slot] <= time])
        return partly.union(
            *(slots for day, slots in self._fields["confirmed"].items() if int(day) < last_day)
        )

    def highest_ids(self, slots: BitMap, count: int) -> list[int]:
        """Thousands of units can tie. Narrow them to those with high ids before comparing any."""
        for _, high in self._high_ids:
            if len(slots) <= max(_FEW, count) or len(fewer := slots & high) < count:
                break
            slots = fewer
        return nlargest(count, slots, key=self._ids.__getitem__)

    def apply(self, listings: list[Listing]) -> None:
        """Each slot may appear once."""
        held = self.contents
        held.make_room(max(listing[0] for listing in listings))

        # Grouped by whole texts first, since many units share one.
        gone: dict[str, list[int]] = defaultdict(list)
        came: dict[str, list[int]] = defaultdict(list)
        rewritten = BitMap()
        for slot, seq, unit_id, domains, context, marks, confirmed_at, text_id in listings:
            if not self._ids[slot]:
                self._add_id(slot, unit_id)
            if held.text_ids[slot] != text_id:
                if held.text_ids[slot]:
                    rewritten.add(slot)
                self._collect_content(came, slot, domains, context)
            if "ranked:" in marks:
                held.newest_served_text = max(held.newest_served_text, text_id)
            marks = sys.intern(f"{marks}\nconfirmed:{confirmed_at // DAY_MS}")
            if held.marks[slot] != marks:
                gone[held.marks[slot]].append(slot)
                came[marks].append(slot)
            held.marks[slot], held.seqs[slot] = marks, seq
            held.confirmed_at[slot], held.text_ids[slot] = confirmed_at, text_id
        held.seq = listings[-1][1]

        for field in _CONTENT if rewritten else ():
            for value in [
                value for value, slots in self._fields[field].items() if slots.intersect(rewritten)
            ]:
                self._remove(field, value, rewritten & self._fields[field][value])
        for terms, slots in gone.items():
            for field, value in _split(terms):
                self._remove(field, value, slots)
        for terms, slots in came.items():
            for field, value in _split(terms):
                self._add(field, value, slots)
        self._levels.clear()
        if len(self._ids) > 1.25 * self._size_when_cut:
            self._cut_ids()

    def _collect_content(self, groups: dict[str, list[int]], slot: int, domains: str, context: str) -> None:
        if domains:
            tags = domains.split("\n")
            for tag in tags:
                groups[tag].append(slot)
            groups[f"tags:{len(set(map(self._key_of_term, tags)))}"].append(slot)
            groups[context].append(slot)

    def _add(self, field: str, value: str, slots: list[int]) -> None:
        bitmaps = self._fields[field]
        if value not in bitmaps:
            bitmaps[value] = BitMap()
            if field in _SPELLED_FREELY:
                self._spellings[field, self.aliases.key(value)].add(value)
        bitmaps[value].update(slots)

    def _remove(self, field: str, value: str, slots: Iterable[int]) -> None:
        bitmap = self._fields[field][value]
        for slot in slots:
            bitmap.discard(slot)
        if not bitmap:
            del self._fields[field][value]
            if field in _SPELLED_FREELY:
                self._spellings[field, self.aliases.key(value)].discard(value)

    def _add_id(self, slot: int, unit_id: str) -> None:
        self._ids[slot] = unit_id
        for lowest, high in self._high_ids:
            if unit_id < lowest:
                break
            high.add(slot)

    def _cut_ids(self) -> None:
        """Keep bitmaps of about the highest quarter of the ids, the highest sixteenth, and so on."""
        ids = self._ids
        self._size_when_cut = len(ids)
        self._high_ids: list[tuple[str, BitMap]] = []
        slots = list(range(len(ids)))
        while len(slots) > _FEW:
            sample = sorted(ids[slot] for slot in slots[:: 1 + len(slots) // 256])
            lowest = sample[3 * len(sample) // 4]
            higher = [slot for slot in slots if ids[slot] > lowest]
            self._high_ids.append((lowest + "\0", BitMap(higher)))
            slots = higher if len(higher) < len(slots) else []
