"""Keeps the word index up with the store, without making a write wait for it.

Invariant: texts are indexed in the order of the sequence, by whichever process needs them first. Those
not yet stored are held in memory and searched there, so a text is found as soon as it is committed.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

from cqnode.node.search.postings import Edition
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store
from cqnode.schema.errors import Unavailable

MIN_STORED_TEXTS = 128  # Fewer cost each new process less to read again than they cost to store.
PATIENCE_SECONDS = 1.0

_QUIET_SECONDS = 0.25
_LONGEST_DEFERRAL_SECONDS = 10

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

log = logging.getLogger(__name__)


async def wait_for_quiet(store: Store) -> None:
    """Let a burst of writes have the processor, though not for ever."""
    deadline = monotonic() + _LONGEST_DEFERRAL_SECONDS
    seen = None
    while seen != store.positions.get(Topic.UNITS, 0) and monotonic() < deadline:
        seen = store.positions.get(Topic.UNITS, 0)
        await asyncio.sleep(_QUIET_SECONDS)


class Indexer:
    def __init__(self, store: Store, spawn: Spawn) -> None:
        self._store = store
        self._spawn = spawn
        self._edition = Edition(store)
        self._indexing = asyncio.Lock()
        self._lives_on = False
        self._wanted = 0
        self._hurrying: asyncio.Task[None] | None = None
        self._patient_until = 0.0

    def _current(self) -> Edition:
        if self._edition.position != self._store.positions.get(Topic.WORDS):
            self._edition = Edition(self._store)
        return self._edition

    def _latest(self) -> int:
        return self._store.positions.get(Topic.UNITS, 0)

    async def catch_up(self, seq: int | None = None) -> Edition:
        """An edition that has every text up to `seq`, or else every text."""
        seq = self._latest() if seq is None else seq
        while (edition := self._current()).reached < seq:
            # A caller that goes away must not let the tail grow while it is being stored.
            await asyncio.shield(self._spawn(self._advance(edition, seq)))
            if edition.reached >= seq:
                break
        return edition

    async def catch_up_briefly(self, seq: int) -> Edition:
        """For tag queries, which a server must keep answering while it works through a backlog."""
        if not self._lives_on or self._current().reached >= seq:
            return await self.catch_up(seq)
        self._wanted = max(self._wanted, seq)
        if self._hurrying is None or self._hurrying.done():
            self._hurrying = self._spawn(self._hurry())
            self._patient_until = monotonic() + PATIENCE_SECONDS
        if (patience := self._patient_until - monotonic()) > 0:
            await asyncio.wait([self._hurrying], timeout=patience)
        return self._current()

    async def _hurry(self) -> None:
        while self._current().reached < self._wanted and await self._try_to_advance(self._wanted):
            pass

    def start(self) -> None:
        """Index in the background from now on."""
        self._lives_on = True
        self._spawn(self._keep_up())

    async def _keep_up(self) -> None:
        while True:
            await wait_for_quiet(self._store)
            seen, seq = dict(self._store.positions), self._latest()
            while seq == self._latest() and self._current().reached < seq:
                if not await self._try_to_advance(seq):
                    await asyncio.sleep(_LONGEST_DEFERRAL_SECONDS)
            if not await self._store.wait_beyond(seen, Topic.UNITS):
                return

    async def _try_to_advance(self, seq: int) -> bool:
        try:
            await self._advance(self._current(), seq)
        except Unavailable as error:
            log.warning("cannot index new units' words: %s", error)
            return False
        return True

    async def _advance(self, edition: Edition, seq: int) -> None:
        async with self._indexing:
            if edition is not self._current():
                return
            await edition.read_up_to(seq)
            if edition.is_full() or len(edition.tail) >= MIN_STORED_TEXTS:
                try:
                    await self._store.write(edition.store_tail)
                except Unavailable:
                    if edition.reached < seq:  # Otherwise a full disk need not stop a search.
                        raise
