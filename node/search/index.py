"""A Roaring bitmap of unit slots for every term, where a term is `field:value`."""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from heapq import nlargest

from pyroaring import BitMap

from cqnode.node.store.unit import Listing
from cqnode.schema.tags import Aliases
from cqnode.schema.times import DAY_MS

_NOTHING = BitMap()
_SPELLED_FREELY = frozenset(["tag", "language", "framework"])
_FEW = 24  # Up to this many slots, comparing their ids costs less than another bitmap operation.


class Index:
    """Bitmaps that it returns are its own: read them, combine them, never change them."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self._fields: dict[str, dict[str, BitMap]] = defaultdict(dict)
        self._spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._levels: dict[object, list[tuple[int, BitMap]]] = {}
        self._ids = [""]
        self._seqs = array("q", [0])
        self._confirmed_at = array("q", [0])
        self._confirmed_on: dict[int, BitMap] = defaultdict(BitMap)
        self._terms = [("", "", "")]
        self._high_ids: list[tuple[str, BitMap]] = []
        self._size_when_cut = 0
        self._key_of_term = lru_cache(1 << 16)(lambda term: aliases.key(term.removeprefix("tag:")))

    def having(self, field: str, value: object) -> BitMap:
        return self._fields[field].get(str(value), _NOTHING)

    def values(self, field: str) -> Mapping[str, BitMap]:
        return self._fields[field]

    def matching(self, field: str, values: Iterable[str]) -> BitMap:
        """The units that have any of these values, under any spelling or alias."""
        bitmaps = self._fields[field]
        keys = map(self.aliases.key, values)
        found = [bitmaps[spelling] for key in keys for spelling in self._spellings.get((field, key), ())]
        return found[0] if len(found) == 1 else BitMap.union(_NOTHING, *found)

    def confidence_levels(self, viewer: object) -> list[tuple[int, BitMap]]:
        """The units at each confidence, as an audience or `review` sees it, highest first."""
        if viewer not in self._levels:
            levels = self._fields[f"confidence-{viewer}"].items()
            self._levels[viewer] = sorted(((int(level), slots) for level, slots in levels), reverse=True)
        return self._levels[viewer]

    def id_of(self, slot: int) -> str:
        return self._ids[slot]

    def seq_of(self, slot: int) -> int:
        return self._seqs[slot]

    def unconfirmed_since(self, time: int) -> BitMap:
        last_day, times = time // DAY_MS, self._confirmed_at
        partly = BitMap([slot for slot in self._confirmed_on.get(last_day, ()) if times[slot] <= time])
        return partly.union(*(slots for day, slots in self._confirmed_on.items() if day < last_day))

    def highest_ids(self, slots: BitMap, count: int) -> list[int]:
        """Thousands of units can tie. Narrow them to those with high ids before comparing any."""
        for _, high in self._high_ids:
            if len(slots) <= max(_FEW, count) or len(fewer := slots & high) < count:
                break
            slots = fewer
        return nlargest(count, slots, key=self._ids.__getitem__)

    def apply(self, listings: list[Listing]) -> None:
        """Each slot may appear once."""
        missing = max((listing[0] for listing in listings), default=0) + 1 - len(self._ids)
        self._ids += [""] * missing
        self._seqs.extend([0] * missing)
        self._confirmed_at.extend([0] * missing)
        self._terms += [("", "", "")] * missing

        # Grouped by whole texts first, since many units share one.
        gone: dict[str, list[int]] = defaultdict(list)
        came: dict[str, list[int]] = defaultdict(list)
        for slot, seq, unit_id, domains, context, marks, confirmed_at, _ in listings:
            old_domains, old_context, old_marks = self._terms[slot]
            if not self._ids[slot]:
                self._add_id(slot, unit_id)
            elif (old_domains, old_context) != (domains, context):
                self._collect_content(gone, slot, old_domains, old_context)
            if (old_domains, old_context) != (domains, context):
                self._collect_content(came, slot, domains, context)
            if old_marks != marks:
                gone[old_marks].append(slot)
                came[marks].append(slot)
            if self._seqs[slot]:
                self._confirmed_on[self._confirmed_at[slot] // DAY_MS].discard(slot)
            self._confirmed_on[confirmed_at // DAY_MS].add(slot)
            self._seqs[slot], self._confirmed_at[slot] = seq, confirmed_at
            self._terms[slot] = domains, sys.intern(context), sys.intern(marks)

        for terms, slots in gone.items():
            for term in filter(None, terms.split("\n")):
                self._remove(term, slots)
        for terms, slots in came.items():
            for term in filter(None, terms.split("\n")):
                self._add(term, slots)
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

    def _add(self, term: str, slots: list[int]) -> None:
        field, _, value = term.partition(":")
        bitmaps = self._fields[field]
        if value not in bitmaps:
            bitmaps[value] = BitMap()
            if field in _SPELLED_FREELY:
                self._spellings[field, self.aliases.key(value)].add(value)
        bitmaps[value].update(slots)

    def _remove(self, term: str, slots: list[int]) -> None:
        field, _, value = term.partition(":")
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
        self._high_ids = []
        slots = list(range(len(ids)))
        while len(slots) > _FEW:
            sample = sorted(ids[slot] for slot in slots[:: 1 + len(slots) // 256])
            lowest = sample[3 * len(sample) // 4]
            higher = [slot for slot in slots if ids[slot] > lowest]
            self._high_ids.append((lowest + "\0", BitMap(higher)))
            slots = higher if len(higher) < len(slots) else []
