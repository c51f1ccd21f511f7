"""Indexing gives way to bursts of writes, by waiting for a lull."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from time import monotonic

from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store
from cqnode.schema.errors import Unavailable

_BURST_CHANGES = 100
_LULL_SECONDS = 1.5  # Longer than a sync takes over one page.
_LONGEST_DEFERRAL_SECONDS = 10

log = logging.getLogger(__name__)


def latest_change(store: Store) -> int:
    return store.positions.get(Topic.UNITS, 0)


async def _lull(store: Store) -> None:
    deadline = monotonic() + _LONGEST_DEFERRAL_SECONDS
    while monotonic() < deadline:
        before = latest_change(store)
        await asyncio.sleep(_LULL_SECONDS)
        if latest_change(store) - before < _BURST_CHANGES:
            return


async def work_between_bursts(store: Store, step: Callable[[], Awaitable[bool]]) -> None:
    """After units change, take steps until one says that none is left. It ends when the store closes.

    A sync, an import or a burst of writes has the processor first, but a trickle of writes holds nothing up.
    """
    while True:
        await _lull(store)
        try:
            while True:
                seen, before = dict(store.positions), latest_change(store)
                has_more = await step()
                if not has_more or latest_change(store) - before >= _BURST_CHANGES:
                    break
        except Unavailable as error:
            log.warning("cannot index new units: %s", error)
            await asyncio.sleep(_LONGEST_DEFERRAL_SECONDS)
        else:
            if not has_more and not await store.wait_beyond(seen, Topic.UNITS, Topic.WORDS):
                return
