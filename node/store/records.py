"""The signed records, in the order in which this node stored them, which is its feed's order."""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table
from cqnode.schema.lessons import Tier
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.envelope import Envelope
from cqnode.sync.feed import MAX_PAGE_BYTES, MAX_PAGE_RECORDS
from cqnode.sync.records import RECORD_TYPE, Record, Signed, Supersession, Vote, label_of, read_record

NO_END = 2**63 - 1  # Past every number of the sequence.
_NONCE_LENGTH = 16
_INSERT = """records (seq, label, nonce, kind, org, audience, unit_id, successor_id, vote_id,
                      via, received_at, erased, size, signature, payload)"""


class Held(NamedTuple):
    seq: int
    via: str | None
    received_at: int
    record: Record
    envelope: Envelope


class FeedRow(NamedTuple):
    seq: int
    cursor: str
    envelope: Envelope


class Records(Table):
    async def add(self, records: Sequence[Signed], via: str | None, now: int) -> None:
        nonces = secrets.token_hex(_NONCE_LENGTH // 2 * len(records))
        rows = [
            (
                self._changes.take(Topic.RECORDS),
                label_of(envelope.payload),
                nonces[place * _NONCE_LENGTH : (place + 1) * _NONCE_LENGTH],
                record.kind,
                record.org,
                record.audience.value,
                record.unit.id if record.unit else "",
                record.successor.id if isinstance(record, Supersession) else None,
                record.id if isinstance(record, Vote) else None,
                via,
                now,
                0,
                len(envelope.payload),
                envelope.signature,
                envelope.payload,
            )
            for place, (record, envelope) in enumerate(records)
        ]
        await self._db.insert(_INSERT, rows)
        await self._db.insert(
            "organisations",
            [*Counter(record.org for record, _ in records).items()],
            "ON CONFLICT (id) DO UPDATE SET records = organisations.records + excluded.records",
        )

    async def counts(self) -> Counter[str]:
        """How many records each organisation has had stored here."""
        return Counter(dict(await self._db.run("SELECT id, records FROM organisations")))

    async def known(self, labels: list[str]) -> set[str]:
        rows = await self._db.run("SELECT label FROM records WHERE label IN ? AND erased = 0", labels)
        return {label for (label,) in rows}

    async def known_votes(self, vote_ids: list[str]) -> set[str]:
        sql = "SELECT vote_id FROM records WHERE vote_id IN ? AND vote_id IS NOT NULL"
        return {vote_id for (vote_id,) in await self._db.run(sql, vote_ids)} if vote_ids else set()

    async def _held(self, clause: str, *values: object) -> list[Held]:
        sql = f"SELECT seq, via, received_at, payload, signature FROM records WHERE erased = 0 AND {clause}"
        return [
            Held(seq, via, received_at, read_record(payload), Envelope(RECORD_TYPE, payload, signature))
            for seq, via, received_at, payload, signature in await self._db.run(sql, *values)
        ]

    async def on_organisations(self) -> list[Held]:
        """The key records, and our rulings on organisations."""
        return await self._held("unit_id = '' AND kind IN ('key', 'ruling') ORDER BY seq")

    async def on_units(self, unit_ids: list[str]) -> list[Held]:
        return sorted(await self._held("unit_id IN ?", unit_ids)) if unit_ids else []

    async def naming_successors(self, unit_ids: list[str]) -> list[Held]:
        return await self._held("successor_id IN ? AND successor_id IS NOT NULL", unit_ids)

    async def of_organisation(self, org: str, after: int) -> list[Held]:
        """The next page of an organisation's records."""
        return await self._held("org = ? AND seq > ? ORDER BY seq LIMIT ?", org, after, MAX_PAGE_RECORDS)

    async def pages(self) -> AsyncIterator[list[Held]]:
        after = 0
        while page := await self._held("seq > ? ORDER BY seq LIMIT ?", after, MAX_PAGE_RECORDS):
            yield page
            after = page[-1].seq

    async def units_named_by(self, orgs: list[str]) -> list[str]:
        sql = (
            "SELECT DISTINCT unit_id FROM records NOT INDEXED WHERE org IN ? AND unit_id != '' AND erased = 0"
        )
        return [unit_id for (unit_id,) in await self._db.run(sql, orgs)]

    async def erase(self, seqs: list[int]) -> None:
        """The rows stay, so that the cursors which name them stay good."""
        self._changes.erased_text = True
        await self._db.run(f"UPDATE records SET erased = 1, {self._db.wiped('payload')} WHERE seq IN ?", seqs)

    async def clear(self) -> None:
        await self._db.run("DELETE FROM records")
        await self._db.run("DELETE FROM organisations")

    async def find_cursor(self, cursor: str) -> int:
        """The row that a cursor stands for, or 0. A restored node never reuses a lost row's nonce."""
        sql = "SELECT seq FROM records WHERE label = ? AND nonce = ?"
        rows = await self._db.run(sql, cursor[:-_NONCE_LENGTH], cursor[-_NONCE_LENGTH:])
        return int(rows[0][0]) if rows else 0

    async def page(
        self,
        after: int,
        audience: Audience,
        wanted: list[str],
        former: list[str],
        limit: int = MAX_PAGE_RECORDS,
        until: int = NO_END,
    ) -> list[FeedRow]:
        sql = """
            WITH next AS (
                SELECT seq, size FROM records
                WHERE seq > ? AND seq <= ? AND erased = 0 AND audience IN ?
                  AND (org IN ? OR (org IN ? AND kind IN ('key', 'retraction')))
                ORDER BY seq LIMIT ?
            ), sized AS (SELECT seq, sum(size) OVER (ORDER BY seq) AS total FROM next)
            SELECT seq, label || nonce, payload, signature FROM sized JOIN records USING (seq)
            WHERE total <= ?"""
        tiers = [tier for tier in Tier if may_see(audience, tier)]
        rows = await self._db.run(sql, after, until, tiers, wanted, former, limit, MAX_PAGE_BYTES)
        return [FeedRow(seq, cursor, Envelope(RECORD_TYPE, *signed)) for seq, cursor, *signed in sorted(rows)]
