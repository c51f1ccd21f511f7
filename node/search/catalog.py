"""Keeps the index in step with the store, and served units close at hand."""

import asyncio
from collections import Counter, OrderedDict
from contextlib import suppress

from cqnode.node.search.index import Index
from cqnode.node.search.snapshot import Contents
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store, Tables
from cqnode.schema.errors import Unavailable
from cqnode.schema.lessons import Tier
from cqnode.schema.tags import Aliases
from cqnode.sync.audience import Audience
from cqnode.sync.trust import Trust

MAX_CACHED_BYTES = 40 * 1024 * 1024
MIN_CHANGES_SAVED = 2000
_LISTINGS_PER_READ = 1000


class BodyCache:
    """The JSON of lately served units, each good until its unit changes or its own time is up."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[int, Audience], tuple[int, int, bytes]] = OrderedDict()
        self._bytes = 0
        self.names: dict[str, str] = {}  # What its entries call each organisation.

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
        self._index: Index | None = None
        self._loading = asyncio.Lock()
        self._reading = asyncio.Lock()

    async def index(self) -> Index:
        """The index of every unit. From the first call on, it follows the store."""
        if self._index is None:
            async with self._loading:
                self._index = self._index or await self._load()
        return self._index

    async def _load(self) -> Index:
        snapshot = await self._store.read.listings.snapshot(self.aliases.digest)
        index = Index(self.aliases, Contents.load(snapshot) if snapshot else None)
        if await self._read_changes(index) >= MIN_CHANGES_SAVED:
            await self._save(index)

        async def follow() -> None:
            await self._read_changes(index)

        self._store.follow(Topic.UNITS, follow)
        await follow()
        return index

    async def save(self) -> None:
        """Spare the next process from reading many changes."""
        index = await self.index()
        saved = await self._store.read.listings.snapshot_seq(self.aliases.digest)
        if sum(seq > saved for seq in index.contents.seqs) >= MIN_CHANGES_SAVED:
            await self._save(index)

    async def _save(self, index: Index) -> None:
        async def put(tables: Tables) -> None:
            # Read inside the transaction, so that no tag of a unit erased meanwhile is written back.
            await self._read_changes(index)
            await tables.listings.put_snapshot(index.contents.seq, self.aliases.digest, index.contents.dump())

        with suppress(Unavailable):  # It only saves time, so a full disk need not stop a query.
            await self._store.write(put)

    async def _read_changes(self, index: Index) -> int:
        count = 0
        async with self._reading:
            while listings := await self._store.read.listings.after(index.contents.seq, _LISTINGS_PER_READ):
                index.apply(listings)
                count += len(listings)
                if len(listings) < _LISTINGS_PER_READ:
                    break
        return count

    async def count_by_origin(self) -> Counter[str]:
        """How many units' text we hold of each organisation. Local units are no organisation's."""
        index = await self.index()
        local, origins = index.having("tier", Tier.LOCAL), index.values("origin")
        return +Counter({org: slots.difference_cardinality(local) for org, slots in origins.items()})

    def notice_renaming(self, trust: Trust) -> None:
        if any(trust.name_of(org) != name for org, name in self.bodies.names.items()):
            self.bodies = BodyCache()
