"""Serving the feed, to peers and to the organisation's laptops."""

import asyncio
import contextlib
from weakref import WeakKeyDictionary

from cqnode.node.accounts.caller import Caller, Scope
from cqnode.node.federation.peers import note_pull
from cqnode.node.federation.subscriptions import subscription_for
from cqnode.node.node import Node
from cqnode.node.store.records import NO_END, FeedRow
from cqnode.node.store.sequence import Topic
from cqnode.schema.errors import Unauthenticated
from cqnode.schema.times import now_ms
from cqnode.sync.audience import Audience
from cqnode.sync.feed import FeedRequest, write_page

# Feeds read one at a time. A commit wakes them all, and any other request would queue behind them all.
_turns: WeakKeyDictionary[Node, asyncio.Lock] = WeakKeyDictionary()


async def feed(node: Node, caller: Caller, request: FeedRequest) -> bytes:
    """The next page that the caller may see, as soon as there is one or the wait is over."""
    if caller.scope is Scope.FEED and not request.wait_seconds:
        await note_pull(node, caller.id, request.url)
    async with _turns.setdefault(node, asyncio.Lock()):
        after = await node.store.read.records.find_cursor(request.cursor)
        until = await node.store.read.records.find_cursor(request.until) if request.until else 0
    rows = await _next_rows(node, caller, request, after, until or NO_END)
    cursor = rows[-1].cursor if rows else request.cursor if after else ""
    return write_page(cursor, [row.envelope for row in rows])


async def _next_rows(
    node: Node, caller: Caller, request: FeedRequest, after: int, until: int
) -> list[FeedRow]:
    store = node.store
    deadline = asyncio.get_running_loop().time() + request.wait_seconds
    subscription = subscription_for(node, caller, request)
    if subscription.empty_stretch[0] == request.cursor:
        after = max(after, subscription.empty_stretch[1])
    checked: object = None
    while True:
        async with _turns[node]:
            seen = dict(store.positions)
            rows = await store.read.records.page(
                after, caller.audience, subscription.organisations, subscription.former, request.limit, until
            )
            # After the read, so that nothing written since the caller lost its access can be in the page.
            if rows:
                await store.catch_up()
            if checked != (access := [store.positions.get(topic) for topic in (Topic.ACCOUNTS, Topic.TRUST)]):
                await _require_access(node, caller)
                checked = access
        if rows or until != NO_END:  # What lies past `until` was not looked at, and is not waited for.
            return rows
        after = max(after, seen.get(Topic.RECORDS, 0))
        subscription.empty_stretch = request.cursor, after
        moved = False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                moved = await store.wait_beyond(seen, Topic.RECORDS, Topic.ACCOUNTS)
        if not moved or asyncio.get_running_loop().time() >= deadline:
            return []


async def _require_access(node: Node, caller: Caller) -> None:
    credential = await node.store.read.credentials.get(caller.credential_id)
    if credential is None or credential.revoked_at is not None:
        raise Unauthenticated("Invalid API key", "revoked")
    if credential.is_expired(now_ms()):
        raise Unauthenticated("Invalid API key", "expired")
    if caller.scope is Scope.FEED and caller.audience is Audience.ORGANISATION:
        peer = await node.store.read.peers.get(caller.id)
        if peer is None or node.identity.trust.is_expelled(peer.org, peer.node):
            remedy = "To rejoin, run `cqnode identity rotate --root FILE` there"
            raise Unauthenticated(f"Every key of the pulling node was revoked. {remedy}", "revoked")
