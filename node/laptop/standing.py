"""Where a laptop stands with its node, and the warnings that follow from that."""

from collections import Counter
from typing import NamedTuple, Self, TypedDict

from cqnode.node.laptop.connection import Target
from cqnode.node.laptop.queueing import Address
from cqnode.node.node import Node
from cqnode.node.store.outbox import Entry, Link, Replica
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Tables
from cqnode.schema.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, now_ms
from cqnode.sync.outbox import State

_NEWS_AT_ONCE = 3


class OutboxCounts(TypedDict):
    queued: int  # Waiting to be sent to this node.
    parked: int  # Refused, until they are retried or dropped.
    held: int  # Queued for another node or account.
    pending: int  # With a node, awaiting review.
    rejected: int


def age_text(span_ms: int) -> str:
    spans = ((DAY_MS, "d"), (HOUR_MS, "h"), (MINUTE_MS, "min"))
    size, unit = next((one for one in spans if span_ms >= 2 * one[0]), (SECOND_MS, "s"))
    return f"{max(span_ms, 0) // size} {unit}"


class Standing(NamedTuple):
    link: Link
    replica: Replica | None
    counts: OutboxCounts
    has_news: bool

    @classmethod
    async def read(cls, tables: Tables, target: Target | None) -> Self:
        link = (target and await tables.links.get(target.id)) or Link("")
        address = Address(target.url if target else "", link.recipient)
        counts: Counter[str] = Counter()
        for state, url, recipient, size in await tables.outbox.piles():
            if state == State.QUEUED and not address.takes(url, recipient):
                counts["held"] += size
            else:
                counts[state] += size
        shown = OutboxCounts(
            queued=counts[State.QUEUED],
            parked=counts[State.PARKED],
            held=counts["held"],
            pending=counts[State.PENDING],
            rejected=counts[State.REJECTED],
        )
        has_news = bool(counts[State.REJECTED] + counts[State.RETRACTED] and await tables.outbox.unread())
        return cls(link, await tables.replicas.held(), shown, has_news)

    @property
    def age_ms(self) -> int | None:
        """How long ago the replica was last complete, if it ever was."""
        return now_ms() - self.replica.synced_at if self.replica and self.replica.synced_at else None

    def warnings(self, uses_replica: bool) -> list[str]:
        warnings = []
        if error := self.link.error:
            source = "what is on this machine, and may be incomplete"
            if uses_replica and self.age_ms is not None:
                source = f"the replica, last synced {age_text(self.age_ms)} ago"
            queued = f" The outbox keeps {n} entry(s) to send later." if (n := self.counts["queued"]) else ""
            warnings.append(f"Working offline: {error.rstrip('.')}. Answers come from {source}.{queued}")
        if parked := self.counts["parked"]:
            warnings.append(
                f"{parked} outbox entry(s) were refused and are parked. See `cqnode outbox list`."
            )
        return warnings

    def held_back(self) -> list[str]:
        if held := self.counts["held"]:
            return [f"{held} outbox entry(s) wait for another node or account. See `cqnode outbox list`."]
        return []


class Standings:
    """The standing with one target, read again only after the outbox has changed."""

    def __init__(self, node: Node, target: Target | None) -> None:
        self.node = node
        self.target = target
        self._read: tuple[int | None, Standing] | None = None

    async def now(self) -> Standing:
        position = self.node.store.positions.get(Topic.OUTBOX)
        if self._read is None or self._read[0] != position:
            self._read = position, await Standing.read(self.node.store.read, self.target)
        return self._read[1]


def _told(entry: Entry) -> str:
    reason = f": {entry.reason}" if entry.reason else "."
    return f"Your proposal {entry.unit_id} was {entry.state}{reason}"


async def take_news(node: Node) -> list[str]:
    """The rejections and retractions that the author has not heard of. Each is told once."""

    async def change(tables: Tables) -> list[Entry]:
        entries = await tables.outbox.unread()
        await tables.outbox.save([entry._replace(unread=0) for entry in entries], now_ms())
        return entries

    entries = await node.store.write(change)
    news = [_told(entry) for entry in entries[:_NEWS_AT_ONCE]]
    if more := entries[_NEWS_AT_ONCE:]:
        news.append(f"So were {len(more)} more. See `cqnode outbox list`.")
    return news
