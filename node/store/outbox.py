"""A laptop's tables: the outbox, the state of its link to a node, and how far its replica has come."""

from collections.abc import Sequence
from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import RowTable, overwriting


class Entry(NamedTuple):
    """`kind` and `state` are plain text, so that one damaged row cannot keep the others from being read."""

    id: str
    kind: str
    unit_id: str
    url: str
    recipient: str
    created_at: int
    flag_reason: str | None = None
    duplicate_of: str | None = None
    state: str = "queued"
    reason: str = ""
    attempts: int = 0
    unread: int = 0
    changed_at: int = 0
    seq: int = 0


class Text(NamedTuple):
    """As much of a unit as sending it takes."""

    status: str
    nominated: int
    body: bytes


class Pile(NamedTuple):
    """How many entries are alike in these ways."""

    state: str
    url: str
    recipient: str
    size: int


class Link(NamedTuple):
    id: str
    recipient: str = ""
    error: str = ""
    failures: int = 0
    failed_at: int = 0
    stalled: int = 0  # Whether the last failure kept its caller waiting.


class Replica(NamedTuple):
    id: str
    cursor: str = ""
    interest: str | None = None  # The rest of the `Position` that the cursor belongs to.
    synced_at: int = 0  # When it last reached the end of the feed.


class Outbox(RowTable[Entry]):
    name = "outbox"
    row = Entry

    async def save(self, entries: Sequence[Entry], now: int) -> None:
        rows = [
            entry._replace(changed_at=now, seq=entry.seq or seq)
            for entry in entries
            for seq in [self._changes.take(Topic.OUTBOX)]
        ]
        await self._db.insert(f"outbox ({', '.join(Entry._fields)})", rows, overwriting(Entry._fields[1:]))

    async def remove(self, ids: list[str]) -> None:
        if ids:
            self._changes.take(Topic.OUTBOX)
            await self._db.run("DELETE FROM outbox WHERE id IN ?", ids)

    async def with_ids(self, ids: list[str]) -> list[Entry]:
        return await self._where("id IN ? ORDER BY seq", ids)

    async def on_units(self, unit_ids: list[str]) -> list[Entry]:
        return await self._where("unit_id IN ? ORDER BY seq", unit_ids)

    async def in_states(self, states: Sequence[str]) -> list[Entry]:
        return await self._where("state IN ? ORDER BY seq", list(states))

    async def unchanged_since(self, time: int, states: Sequence[str]) -> list[Entry]:
        return await self._where("state IN ? AND changed_at < ?", list(states), time)

    async def unread(self) -> list[Entry]:
        return await self._where("state IN ('approved', 'rejected', 'retracted') AND unread = 1 ORDER BY seq")

    async def bound_for(self, url: str, recipient: str, state: str) -> list[Entry]:
        """Those that have failed least come first. A vote is left out while its unit is undecided."""
        clause = """state = ? AND url = ? AND recipient IN ('', ?) AND (kind = 'propose' OR NOT EXISTS (
                        SELECT 1 FROM outbox AS own WHERE own.unit_id = outbox.unit_id
                        AND own.kind = 'propose' AND own.state || '' IN ('queued', 'parked', 'pending')))
                    ORDER BY attempts, seq"""  # The concatenation keeps the planner on the unit's index.
        return await self._where(clause, state, url, recipient)

    async def texts(self, unit_ids: list[str]) -> dict[str, Text]:
        sql = """SELECT units.id, status, nominated, body FROM units LEFT JOIN texts ON texts.id = text_id
                 WHERE units.id IN ?"""
        rows = await self._db.run(sql, unit_ids)
        return {id: Text(status, nominated, body or b"") for id, status, nominated, body in rows}

    async def piles(self) -> list[Pile]:
        alike = "state, url, recipient"
        return [
            Pile(*row) for row in await self._db.run(f"SELECT {alike}, count(*) FROM outbox GROUP BY {alike}")
        ]

    async def bind(self, url: str, recipient: str, moved: bool) -> None:
        """Tie an address's loose entries to who answers there. If it has `moved` there, its own follow it."""
        self._changes.take(Topic.OUTBOX)
        await self._db.run("UPDATE outbox SET recipient = ? WHERE url = ? AND recipient = ''", recipient, url)
        if moved:
            await self._db.run("UPDATE outbox SET url = ? WHERE recipient = ?", url, recipient)


class Links(RowTable[Link]):
    name = "links"
    row = Link

    async def put(self, row: Link) -> None:
        self._changes.take(Topic.OUTBOX)
        await super().put(row)


class Replicas(RowTable[Replica]):
    name = "replicas"
    row = Replica

    async def held(self) -> Replica | None:
        return await self._first("TRUE")

    async def put(self, row: Replica) -> None:
        self._changes.take(Topic.OUTBOX)
        await super().put(row)

    async def clear(self) -> None:
        self._changes.take(Topic.OUTBOX)
        self._changes.erased_text = True
        await self._db.run("DELETE FROM replicas")
