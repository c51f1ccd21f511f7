"""Keeps the word index up with the store, without making a write wait for it.

Invariant: texts are indexed in the order of the sequence, by whichever process needs them first. Those
not yet stored are held in memory and searched there, so a text is found as soon as it is committed.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

from cqnode.node.search.pacing import latest_change, work_between_bursts
from cqnode.node.search.postings import Edition
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store
from cqnode.schema.errors import Unavailable

MIN_STORED_TEXTS = 128  # Fewer cost each new process less to read again than they cost to store.
PATIENCE_SECONDS = 2.0
MAX_AWAITED_TEXTS = 20_000  # Far more than can be indexed in that time.

type Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

log = logging.getLogger(__name__)


class Indexer:
    def __init__(self, store: Store, spawn: Spawn) -> None:
        self._store = store
        self._spawn = spawn
        self._edition = Edition(store)
        self._indexing = asyncio.Lock()
        self._lives_on = False
        self._patient_until = inf  # Set while queries find the index behind.

    def _current(self) -> Edition:
        if self._edition.position != self._store.positions.get(Topic.WORDS):
            self._edition = Edition(self._store)
        return self._edition

    async def catch_up(self) -> Edition:
        """An edition that has every text, however long that takes."""
        return await self._reach(latest_change(self._store))

    async def catch_up_briefly(self, seq: int) -> Edition:
        """An edition that has every text up to `seq`, unless there is a long backlog.

        In a process that lives on, queries share one wait, and then leave the backlog to the background.
        A command finishes the step that it is on, so that the next one has less to do.
        """
        if (edition := self._current()).reached >= seq:
            return edition
        patience = 0 if await self._is_wait_in_vain() else PATIENCE_SECONDS
        if (edition := self._current()).reached >= seq:  # Meanwhile, so nothing would lift a deadline.
            return edition
        shared = self._patient_until if self._lives_on else inf
        deadline = self._patient_until = min(shared, monotonic() + patience)
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(deadline - monotonic() if self._lives_on else None):
                if (edition := await self._reach(seq, deadline)).reached >= seq:
                    return edition
        if shared == inf:
            log.warning("search may miss the newest units, whose words are not indexed yet")
        return self._current()

    async def _is_wait_in_vain(self) -> bool:
        if self._lives_on and self._patient_until == inf:
            with suppress(Unavailable):
                return await self._store.read.words.lags_by_over(MAX_AWAITED_TEXTS)
        return False

    async def _reach(self, seq: int, deadline: float = inf) -> Edition:
        while (edition := self._current()).reached < seq and monotonic() < deadline:
            # A caller that goes away must not let the tail grow while it is being stored.
            await asyncio.shield(self._spawn(self._advance(edition, seq)))
            if edition.reached >= seq:
                break
        return edition

    def start(self) -> None:
        """Index in the background from now on."""
        self._lives_on = True
        self._spawn(work_between_bursts(self._store, self._step))

    async def _step(self) -> bool:
        edition, seq = self._current(), latest_change(self._store)
        await self._advance(edition, seq)
        return edition.reached < seq

    async def _advance(self, edition: Edition, seq: int) -> None:
        async with self._indexing:
            if edition is not self._current():
                return
            await edition.read_up_to(seq)
            if edition.reached >= seq:
                self._patient_until = inf
            if edition.is_full() or len(edition.tail) >= MIN_STORED_TEXTS:
                try:
                    await self._store.write(edition.store_tail)
                except Unavailable:
                    if edition.reached < seq:  # Otherwise a full disk need not stop a search.
                        raise
