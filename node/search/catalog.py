"""Keeps the index in step with the store, and served units close at hand."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Iterable

from pyroaring import BitMap

from cqnode.node.search.index import Index
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store
from cqnode.node.store.unit import Listing
from cqnode.schema.lessons import Tier
from cqnode.schema.tags import Aliases
from cqnode.sync.audience import Audience

MAX_CACHED_BYTES = 40 * 1024 * 1024
_LISTINGS_PER_READ = 5000


class BodyCache:
    """The JSON of lately served units, each good until its unit changes or its own time is up."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[int, Audience], tuple[int, int, bytes]] = OrderedDict()
        self._bytes = 0

    def get(self, slot: int, audience: Audience, seq: int, now: int) -> bytes | None:
        entry = self._entries.get((slot, audience))
        if entry is None or entry[0] < seq or entry[1] <= now:
            return None
        self._entries.move_to_end((slot, audience))
        return entry[2]

    def put(self, slot: int, audience: Audience, seq: int, good_until: int, body: bytes) -> None:
        *_, replaced = self._entries.pop((slot, audience), (b"",))
        self._entries[slot, audience] = seq, good_until, body
        self._bytes += len(body) - len(replaced)
        while self._bytes > MAX_CACHED_BYTES:
            _, (_, _, oldest) = self._entries.popitem(last=False)
            self._bytes -= len(oldest)


class Catalog:
    def __init__(self, store: Store, aliases: Aliases) -> None:
        self.aliases = aliases
        self.bodies = BodyCache()
        self._store = store
        self._index = Index(aliases)
        self._seq = 0
        self._newest_served_text = 0
        self._is_whole = False
        self._reading = asyncio.Lock()
        store.follow(Topic.TRUST, self._forget_bodies)

    async def index(self) -> Index:
        """The index of every unit. From the first call on, it follows the store."""
        if not self._is_whole:
            await self._read_changes()
            if not self._is_whole:
                self._is_whole = True
                self._store.follow(Topic.UNITS, self._read_changes)
                await self._read_changes()
        return self._index

    async def index_for(self, tags: Iterable[str]) -> Index:
        """An index that has at least the units with these tags. A single query cannot afford the whole."""
        if self._is_whole:
            return self._index
        names = {name for tag in tags for name in self.aliases.names(tag)}
        return self._partial(await self._store.read.listings.tagged(sorted(names)))

    async def index_of(self, slots: BitMap) -> Index:
        """An index that has at least these units."""
        return (
            self._index
            if self._is_whole
            else self._partial(await self._store.read.listings.in_slots([*slots]))
        )

    def _partial(self, listings: list[Listing]) -> Index:
        partial = Index(self.aliases)
        partial.apply(listings)
        return partial

    async def having(self, field: str, value: object) -> BitMap:
        """The units with one of `Unit.marks`. Unlike the index's own bitmap, it stays as it is."""
        if self._is_whole:
            return self._index.having(field, value).copy()
        return await self._store.read.listings.marked(f"{field}:{value}")

    async def count_by_origin(self) -> Counter[str]:
        """How many units' text we hold of each organisation. Local units are no organisation's."""
        if not self._is_whole:
            return await self._store.read.units.by_origin()
        local, origins = self._index.having("tier", Tier.LOCAL), self._index.values("origin")
        return +Counter({org: slots.difference_cardinality(local) for org, slots in origins.items()})

    @property
    def newest_served_text(self) -> int:
        """How far in the sequence words must be indexed for a query. Votes and proposals do not move it."""
        return self._newest_served_text if self._is_whole else self._store.positions.get(Topic.UNITS, 0)

    def cached_bodies(self, slots: list[int], audience: Audience, now: int) -> dict[int, bytes | None]:
        """Only the whole index can tell whether a unit has changed since."""
        if not self._is_whole:
            return dict.fromkeys(slots)
        return {slot: self.bodies.get(slot, audience, self._index.seq_of(slot), now) for slot in slots}

    async def _read_changes(self) -> None:
        async with self._reading:
            while listings := await self._store.read.listings.after(self._seq, _LISTINGS_PER_READ):
                self._index.apply(listings)
                self._seq = listings[-1][1]
                served = [text_id for *_, marks, _, text_id in listings if text_id and "ranked:" in marks]
                self._newest_served_text = max([self._newest_served_text, *served])
                if len(listings) < _LISTINGS_PER_READ:
                    break

    async def _forget_bodies(self) -> None:
        """They hold organisations' names."""
        self.bodies = BodyCache()
