"""The way to one node. It remembers failures, for every process on the home, and backs off after them."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING

from cqnode.node.laptop.connection import Target
from cqnode.node.node import Node
from cqnode.node.store.outbox import Link
from cqnode.node.store.store import Tables
from cqnode.schema.errors import RemoteError
from cqnode.schema.times import MINUTE_MS, SECOND_MS, now_ms

if TYPE_CHECKING:
    from cqnode.discovery.transport import Transport
    from cqnode.node.laptop.remote import Remote

FIRST_PAUSE_MS = SECOND_MS // 2
FIRST_PAUSE_AFTER_STALL_MS = 15 * SECOND_MS
LONGEST_PAUSE_MS = MINUTE_MS
_STALL_SECONDS = 1.5


class Need(Enum):
    """How much a caller wants the node, and so how long it lets each request take unless told otherwise."""

    SPARE = auto()  # It has an answer already, and obeys any backoff.
    WANTED = auto()  # An agent is waiting. It tries, unless the node lately kept a caller hanging.
    ASKED = auto()  # Reaching the node is the whole job.


_TIMEOUT_SECONDS = {Need.SPARE: 2, Need.WANTED: 5, Need.ASKED: 30}


def is_resting(link: Link) -> bool:
    first = FIRST_PAUSE_AFTER_STALL_MS if link.stalled else FIRST_PAUSE_MS
    pause = min(first << min(link.failures, 10) >> 1, LONGEST_PAUSE_MS)
    return link.failures > 0 and 0 <= now_ms() - link.failed_at < pause


class Line:
    def __init__(
        self, node: Node, target: Target, timeout_seconds: float | None, stack: AsyncExitStack
    ) -> None:
        self.node = node
        self.target = target
        self._timeout_seconds = timeout_seconds
        self._stack = stack
        self._transport: Transport | None = None

    async def link(self, tables: Tables | None = None) -> Link:
        return await (tables or self.node.store.read).links.get(self.target.id) or Link(self.target.id)

    async def remote(self, need: Need) -> Remote:
        # A query that the replica answers never gets here, and so is spared loading the HTTP client.
        from cqnode.discovery.transport import Transport
        from cqnode.node.laptop.remote import Remote

        if self._transport is None:
            self._transport = Transport(self.node.settings.allow_plain_http)
            self._stack.push_async_exit(self._transport)
        timeout = self._timeout(need)
        api = await self.target.api(self._transport, self.node.home, timeout)
        return Remote(self._transport, self.target, api, timeout)

    def _timeout(self, need: Need) -> float:
        timeout = self._timeout_seconds or _TIMEOUT_SECONDS[need]
        return min(timeout, _TIMEOUT_SECONDS[need]) if need is Need.SPARE else timeout

    @asynccontextmanager
    async def calling(self, need: Need) -> AsyncIterator[Remote]:
        """A `RemoteError` in the block is recorded and raised. While backing off, the last one is raised."""
        link = await self.link()
        if is_resting(link) and (need is Need.SPARE or (need is Need.WANTED and link.stalled)):
            raise RemoteError(link.error)
        began = time.monotonic()
        try:
            yield await self.remote(need)
        except RemoteError as error:
            waited = time.monotonic() - began >= min(self._timeout(need), _STALL_SECONDS)
            await self._record(error, stalled=waited and error.status is None)
            raise
        if link.failures:
            await self._record(None)

    async def _record(self, error: RemoteError | None, stalled: bool = False) -> None:
        from cqnode.node.laptop import replica
        from cqnode.node.laptop.replies import KeyRefused

        async def change(tables: Tables) -> None:
            link = await self.link(tables)
            failure = (str(error), link.failures + 1, now_ms(), stalled) if error else ()
            await tables.links.put(Link(link.id, link.recipient, *failure))

        await self.node.store.write(change)
        if isinstance(error, KeyRefused) and error.is_revoked and self.target == Target.saved(self.node.home):
            await replica.erase(self.node)
