"""One state of the word index: what is stored, with the newer texts that are not stored yet."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

from pydantic_core import from_json
from pyroaring import BitMap

from cqnode.node.search.bitsliced import Numbers
from cqnode.node.search.weights import PROMINENT_LEVEL, TOP_LEVEL, term_levels
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store, Tables
from cqnode.node.store.words import BLOCK_BITS, SLOT_BITS, IndexedText, Text
from cqnode.sync.turns import Turn

MAX_CACHED_BYTES = 16 * 1024 * 1024
MAX_TAIL_BYTES = 2 * 1024 * 1024
MAX_TAIL_TERMS = 50_000

_TEXTS_PER_READ = 256


class Postings:
    """The units that hold one term, and its level in each."""

    def __init__(self, entries: BitMap) -> None:
        self.entries = entries
        self.holders = BitMap()
        self.prominent = BitMap()
        self.levels = Numbers()
        left = entries.copy()
        while left:
            level = left.max() >> SLOT_BITS
            slots = left.shift(-(level << SLOT_BITS)) - self.holders
            left.remove_range(level << SLOT_BITS, 1 << 32)
            self.holders |= slots
            self.levels.add(slots, level)
            if level >= PROMINENT_LEVEL:
                self.prominent |= slots
        self.size = 2000 + 12 * len(entries)


class Edition:
    """Good until the stored index changes. It has every text up to number `reached` of the sequence."""

    def __init__(self, store: Store) -> None:
        self.position = store.positions.get(Topic.WORDS)
        self.reached = -1
        self.tail: list[IndexedText] = []
        self._store = store
        self._tail_bytes = 0
        self._blocks: dict[int, dict[int, list[int]]] = defaultdict(partial(defaultdict, list))
        self._cache: OrderedDict[int, tuple[int, Postings]] = OrderedDict()  # With the entries of the tail.
        self._cached_bytes = 0

    def is_full(self) -> bool:
        return self._tail_bytes >= MAX_TAIL_BYTES or sum(map(len, self._blocks.values())) >= MAX_TAIL_TERMS

    async def read_up_to(self, seq: int) -> None:
        """Or until the tail is full. One task at a time may call it."""
        if self.reached < 0:
            self.reached = await self._store.read.words.last_indexed()
        while self.reached < seq and not self.is_full():
            texts = await self._store.read.words.texts_after(self.reached, _TEXTS_PER_READ)
            turn = Turn()
            for text in texts:
                if self.is_full():
                    return
                self._append(text)
                await turn.yield_if_over()
            if len(texts) < _TEXTS_PER_READ:
                self.reached = max(self.reached, seq)

    def _append(self, text: Text) -> None:
        levels = term_levels(from_json(text.body))
        entries = self._blocks[text.slot >> BLOCK_BITS]
        by_level = list(range(text.slot, (TOP_LEVEL + 1) << SLOT_BITS, 1 << SLOT_BITS))
        for term, level in levels.items():
            entries[term].append(by_level[level])
        self.tail.append(IndexedText.of(text, levels))
        self._tail_bytes += len(text.body)
        self.reached = text.id

    async def store_tail(self, tables: Tables) -> None:
        """Unless another process got there first, or a text was erased since this edition began."""
        if tables.changes.before.get(Topic.WORDS) == self.position:
            await tables.words.add(self.tail, self._blocks)

    async def texts(self, slots: list[int]) -> dict[int, dict[str, Any]]:
        """Of those that are not erased."""
        return {text.slot: from_json(text.body) for text in await self._store.read.words.texts_in(slots)}

    async def postings(self, terms: Collection[int]) -> dict[int, Postings]:
        cached = {term: self._cache[term] for term in terms if term in self._cache}
        unread = [term for term in terms if term not in cached]
        stored = await self._store.read.words.entries(unread) if unread else {}
        found, turn = {}, Turn()
        for term in terms:
            newer = [entry for entries in self._blocks.values() for entry in entries.get(term, ())]
            if term in cached and cached[term][0] == len(newer):
                found[term] = cached[term][1]
            else:
                entries = cached[term][1].entries if term in cached else stored[term]
                found[term] = Postings(entries | BitMap(newer))
                self._remember(term, len(newer), found[term])
                await turn.yield_if_over()
        return found

    def _remember(self, term: int, in_tail: int, postings: Postings) -> None:
        if replaced := self._cache.pop(term, None):
            self._cached_bytes -= replaced[1].size
        self._cache[term] = in_tail, postings
        self._cached_bytes += postings.size
        while self._cached_bytes > MAX_CACHED_BYTES:
            _, (_, oldest) = self._cache.popitem(last=False)
            self._cached_bytes -= oldest.size
