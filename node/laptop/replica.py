"""The replica: the organisation's signed records, verified and applied just as another of its nodes would."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cqnode.node.federation.receiving import Receipt, current_interest, receive, verify_for
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.local import discard
from cqnode.node.laptop.connection import Target
from cqnode.node.node import Node
from cqnode.node.store.facts import HomeFacts
from cqnode.node.store.outbox import Replica
from cqnode.schema.errors import RemoteError
from cqnode.schema.lessons import Tier
from cqnode.sync.admission import Interest, Verified
from cqnode.sync.position import Position
from cqnode.sync.puller import pull_page

if TYPE_CHECKING:
    from cqnode.node.laptop.remote import Remote

_UNITS_PER_STEP = 2000


# Hears of each page that was stored, and says whether to go on.
type Listener = Callable[[Receipt], bool]


class _Interrupted(Exception):
    """The listener has had enough, or another process erased the replica or got ahead."""


@dataclass
class _Sink:
    node: Node
    remote: Remote
    replica: Replica
    listener: Listener
    patience: asyncio.Timeout
    asked_from: Position | None = None
    may_go_on: bool = True

    async def position(self) -> Position:
        interest = await current_interest(self.node, inside=True)
        self.asked_from = Position.resuming(self.replica.cursor, self.replica.interest, interest)
        return self.asked_from

    async def verify(self, lines: Sequence[bytes], interest: Interest) -> Verified:
        return await verify_for(self.node, lines, interest)

    async def commit(self, verified: Verified, reached: Position) -> None:
        is_end = reached == self.asked_from

        async def take(ledger: Ledger) -> Receipt:
            held = await ledger.tables.replicas.held()
            if held is None or held[:3] != self.replica[:3]:
                raise _Interrupted
            synced_at = ledger.now if is_end else held.synced_at
            self.replica = Replica(held.id, reached.cursor, reached.saved, synced_at)
            await ledger.tables.replicas.put(self.replica)
            return await receive(ledger, verified, self.remote.target.url)

        self.patience.reschedule(None)  # It is for the node's answers, not for our own work.
        self.may_go_on = self.listener(await self.node.change(take))
        if not self.may_go_on and not is_end:
            raise _Interrupted
        self.patience.reschedule(asyncio.get_running_loop().time() + self.remote.timeout_seconds)


async def pull(node: Node, remote: Remote, listener: Listener, wait_seconds: float = 0) -> bool:
    """Says whether it reached the end of the feed. `wait_seconds` is how long to wait for a first record."""
    while replica := await node.store.read.replicas.held():
        await node.store.catch_up()
        sink = _Sink(node, remote, replica, listener, asyncio.timeout(wait_seconds + remote.timeout_seconds))
        try:
            async with sink.patience:
                pulled = await pull_page(remote.transport, remote.api, remote.target.key, sink, wait_seconds)
            if pulled.is_end:
                return True
        except TimeoutError:
            raise RemoteError(f"{remote.target.url} did not answer in time") from None
        except RemoteError as error:
            if error.status == 401:
                await remote.identify()  # It raises what became of the key.
            raise
        except _Interrupted:
            if not sink.may_go_on:
                break
        wait_seconds = 0
    return False


async def begin(node: Node, url: str, organisation: str) -> bool:
    """Start a replica if the home is connected to `url`. Says whether it now holds one of theirs."""

    def is_connected() -> bool:
        saved = Target.saved(node.home)
        return saved is not None and saved.url == url

    async def change(ledger: Ledger) -> None:
        if is_connected() and not await ledger.tables.replicas.held():
            await ledger.tables.facts.put(HomeFacts(organisation=organisation))
            await ledger.tables.replicas.put(Replica(organisation))

    if not is_connected():
        return False
    if not await node.store.read.replicas.held():
        await node.change(change)
    held = await node.store.read.replicas.held()
    if held and held.id != organisation:
        raise RemoteError(
            f"{url} now belongs to another organisation: run `cqnode connect {url}` to accept that"
        )
    return held is not None


async def index(node: Node) -> None:
    """Bring the stored indexes up to date, or the next one-off query would have to."""
    await node.words.catch_up()
    await node.catalog.save()


async def erase(node: Node) -> bool:
    """Local units and the outbox stay. Says whether there was a replica."""

    async def change(ledger: Ledger) -> bool:
        tables, slot = ledger.tables, 0
        if not await tables.replicas.held():
            return False
        while units := await tables.units.after_slot(slot, _UNITS_PER_STEP):
            slot = units[-1].slot
            for unit in units:
                if unit.tier is not Tier.LOCAL and (unit.body or unit.fingerprint):
                    unit.author = None
                    discard(ledger, unit)
            await ledger.flush()
        await tables.records.clear()
        await tables.replicas.clear()
        await tables.facts.put(HomeFacts())
        return True

    if was_held := await node.change(change):
        await index(node)
    return was_held
