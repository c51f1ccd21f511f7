"""Keeping a puller running for each peer, and its progress in the store."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from cqnode.discovery.transport import Endpoint, Transport
from cqnode.node.federation.receiving import current_interest, receive, verify_for
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.store.peers import Peer
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Tables
from cqnode.schema.errors import NotFound, Unavailable
from cqnode.schema.times import now_ms
from cqnode.sync.admission import Interest, Verified
from cqnode.sync.feed import MAX_PAGE_RECORDS
from cqnode.sync.position import Position
from cqnode.sync.puller import FIRST_RETRY_SECONDS, Puller, Source, page_records_among
from cqnode.sync.trust import Trust

_RESTART_PAUSE_SECONDS = 0.05
_JOINING_MS = 5000  # A joiner knows our token only once it has stored our answer.

# From a node's id to the addresses at which it was seen on the local network.
type Finder = Callable[[str], Awaitable[Sequence[str]]]
type _Running = dict[tuple[str, str, Any], asyncio.Task[None]]  # By peer, token and what is asked for.

log = logging.getLogger(__name__)


class PeerLink:
    """One peer's row, as the sink and the watcher that a puller needs."""

    def __init__(self, node: Node, peer: Peer, find: Finder | None = None) -> None:
        self._node = node
        self._peer = peer
        self._find = find
        self._logged = peer.last_error

    async def _row(self, tables: Tables | None = None) -> Peer:
        peer = await (tables or self._node.store.read).peers.get(self._peer.id)
        if peer is None:
            raise NotFound("it is no longer a peer")
        return peer

    async def position(self) -> Position:
        peer = await self._row()
        interest = await current_interest(self._node, inside=peer.org == self.trust().us)
        return Position.resuming(peer.cursor, peer.interest, interest)

    async def verify(self, lines: Sequence[bytes], interest: Interest) -> Verified:
        return await verify_for(self._node, lines, interest)

    async def commit(self, verified: Verified, reached: Position) -> None:
        async def take(ledger: Ledger) -> int:
            peer = await self._row(ledger.tables)
            admitted, refusals = await receive(ledger, verified, peer.name)
            if refusals:
                log.warning("refused %d record(s) from %r: %r", len(refusals), peer.name, refusals[-1])
            await ledger.tables.peers.put(
                peer._replace(
                    cursor=reached.cursor,
                    interest=reached.saved,
                    received=peer.received + admitted,
                    refused=peer.refused + len(refusals),
                    last_refusal=refusals[-1] if refusals else peer.last_refusal,
                    last_contact_at=ledger.now,
                    last_error=None,
                )
            )
            return admitted

        if not await self._node.change(take):  # Verifying records that we never keep must not fill our time.
            await asyncio.sleep(FIRST_RETRY_SECONDS * len(verified.records) / MAX_PAGE_RECORDS)

    async def records_held(self) -> int:
        return (await self._node.store.read.records.counts()).total()

    def trust(self) -> Trust:
        return self._node.identity.trust

    def own_url(self) -> str | None:
        return self._node.identity.facts.url or None

    async def source(self) -> Source:
        peer = await self._row()
        endpoint = Endpoint(peer.url, peer.pin) if peer.url else None
        return Source(peer.org, peer.node, peer.token or "", endpoint)

    async def hints(self) -> Sequence[str]:
        peer = await self._row()
        nearby = await self._find(peer.node) if self._find else []
        return [url for url in dict.fromkeys([peer.hint, *nearby]) if url and url != peer.url]

    async def reached(self, endpoint: Endpoint, name: str) -> None:
        self._logged = None
        await self._update(url=endpoint.url, pin=endpoint.pin, name=name)

    async def failed(self, error: str) -> None:
        with contextlib.suppress(NotFound, Unavailable):
            peer = await self._row()
            may_be_joining = not peer.last_contact_at and 0 <= now_ms() - peer.paired_at < _JOINING_MS
            if error != self._logged and not may_be_joining:
                log.warning("cannot pull from %r: %r", peer.name, error)
                self._logged = error
            if error != peer.last_error:
                await self._update(last_error=error)

    async def _update(self, **changes: object) -> None:
        await self._node.store.write(lambda tables: tables.peers.update(self._peer.id, **changes))


async def pull_from_peers(node: Node, find: Finder | None = None) -> None:
    """Run until cancelled. A puller starts afresh when what it should ask for, or of whom, has changed."""
    running: _Running = {}
    async with Transport(node.settings.allow_plain_http) as transport:
        try:
            while True:
                seen = dict(node.store.positions)
                try:
                    await _reconcile(node, transport, find, running)
                except Unavailable as error:
                    log.warning("cannot read the list of peers: %s", error)
                    await asyncio.sleep(1)
                    continue
                await asyncio.sleep(_RESTART_PAUSE_SECONDS)
                if not await node.store.wait_beyond(seen, Topic.PEERS, Topic.TRUST):
                    return
        finally:
            for task in running.values():
                task.cancel()
            await asyncio.gather(*running.values(), return_exceptions=True)


async def _reconcile(node: Node, transport: Transport, find: Finder | None, running: _Running) -> None:
    peers = await node.store.read.peers.all()
    trust = node.identity.trust
    page_records = page_records_among(len(peers) or 1)
    asking = frozenset(trust.wanted()), len(trust.revoked), page_records
    due = {(peer.id, peer.token, asking): peer for peer in peers if peer.token}
    for key in list(running):
        if key not in due or due[key].last_error:
            running.pop(key).cancel()
    for key in due.keys() - running.keys():
        link = PeerLink(node, due[key], find)
        running[key] = asyncio.create_task(Puller(transport, link, link, page_records).run())
