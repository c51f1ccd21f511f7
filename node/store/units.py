"""The units table, and the texts that its rows point to."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from cqnode.node.store.listings import Listings
from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table, overwriting
from cqnode.node.store.unit import REVIEWABLE, Unit
from cqnode.node.store.vectors import Vectors
from cqnode.node.store.words import Words
from cqnode.schema.errors import Conflict
from cqnode.schema.fields import new_unit_id
from cqnode.schema.lessons import FlagReason, Tier
from cqnode.sync.records import Flag, Ref
from cqnode.sync.state import Status
from cqnode.sync.tally import Tally

# The last four are those that a vote changes.
_COLUMNS = """
    slot id created_at author nominated origin status tier reviewed_by reviewed_at
    reason contested fingerprint domains context text_id seq tallies marks confirmed_at
""".split()  # noqa: SIM905
_SELECT = f"SELECT {', '.join(f'units.{name}' for name in _COLUMNS[:-2])}, body FROM units"
_INSERT = f"units ({', '.join(_COLUMNS)})"
_FORGOTTEN_AT_ONCE = 1000
_OVERWRITE = overwriting(_COLUMNS[2:], key="slot")
_OVERWRITE_TALLIES = overwriting(_COLUMNS[-4:], key="slot")


def _tally(stored: list[Any]) -> Tally:
    *counts, flags, last_vote_at, successor = stored
    flags = tuple(Flag(id, FlagReason(reason), time, of and Ref(*of)) for id, reason, time, of in flags)
    return Tally._make((*counts, flags, last_vote_at, successor and Ref(*successor)))


def _unit(row: Sequence[Any]) -> Unit:
    slot, id, created_at, author, nominated, origin, status, tier, reviewed_by, reviewed_at = row[:10]
    reason, contested, fingerprint, domains, context, text_id, seq, tallies, body = row[10:]
    inside, outside = from_json(tallies)
    return Unit(
        *(id, origin, Status(status), Tier(tier), created_at, _tally(inside), outside and _tally(outside)),
        *(author, bool(nominated), reviewed_by, reviewed_at, reason, bool(contested), fingerprint),
        *(domains, context, body or b"", slot, seq, text_id, body or b""),
    )


def _row(unit: Unit) -> tuple[object, ...]:
    return (
        *(unit.slot, unit.id, unit.created_at, unit.author, unit.nominated, unit.origin, unit.status.value),
        *(unit.tier.value, unit.reviewed_by, unit.reviewed_at, unit.reason, unit.contested, unit.fingerprint),
        *(
            unit.domains,
            unit.context,
            unit.text_id,
            unit.seq,
            to_json((unit.inside, unit.outside)),
            unit.marks(),
        ),
        unit.inside.confirmed_at,
    )


class Units(Table):
    async def _where(self, clause: str, *values: object) -> list[Unit]:
        rows = await self._db.run(f"{_SELECT} LEFT JOIN texts ON texts.id = text_id WHERE {clause}", *values)
        return [_unit(row) for row in rows]

    async def with_ids(self, ids: list[str]) -> list[Unit]:
        return await self._where("units.id IN ?", ids) if ids else []

    async def get(self, unit_id: str) -> Unit | None:
        return next(iter(await self.with_ids([unit_id])), None)

    async def in_slots(self, slots: list[int]) -> list[Unit]:
        """In the order given."""
        found = {unit.slot: unit for unit in await self._where("slot IN ?", slots)}
        return [found[slot] for slot in slots]

    async def with_fingerprints(self, fingerprints: list[str]) -> list[Unit]:
        return await self._where("fingerprint IN ? ORDER BY slot", fingerprints)

    async def after_slot(self, slot: int, limit: int) -> list[Unit]:
        return await self._where("slot > ? ORDER BY slot LIMIT ?", slot, limit)

    async def lately_active(self, limit: int) -> list[Unit]:
        """Those last proposed or decided here."""
        clause = """(author IS NOT NULL OR reviewed_at IS NOT NULL) AND status IN ? AND tier != 'local'
                    ORDER BY coalesce(reviewed_at, created_at) DESC LIMIT ?"""
        return await self._where(clause, list(REVIEWABLE), limit)

    async def count_local(self) -> int:
        return await self._count("tier = 'local'")

    async def count_shared(self) -> int:
        return await self._count("tier != 'local'")

    async def _count(self, clause: str) -> int:
        """Only units whose text we hold."""
        [(count,)] = await self._db.run(f"SELECT count(*) FROM units WHERE text_id IS NOT NULL AND {clause}")
        return int(count)

    async def forget_local(self) -> int:
        """Leave no trace of the local units, not even their ids. Their slots stay, empty."""
        count = await self.count_local()
        while units := await self._where("tier = 'local' LIMIT ?", _FORGOTTEN_AT_ONCE):
            ids = [unit.id for unit in units]
            for table, column in (("ballots", "unit_id"), ("outbox", "unit_id"), ("history", "subject")):
                await self._db.run(f"DELETE FROM {table} WHERE {column} IN ?", ids)
            await self._db.run("DELETE FROM units WHERE id IN ?", ids)
            for rebuilt_when_empty in ("postings", "indexed_texts", "index_snapshots"):
                await self._db.run(f"DELETE FROM {rebuilt_when_empty}")
            empty = "", Status.ABSENT, Tier.PRIVATE, 0, Tally(0, 0)
            await self.save(
                [
                    Unit(new_unit_id(), *empty, slot=unit.slot, text_id=unit.text_id, stored_body=unit.body)
                    for unit in units
                ]
            )
        return count

    async def save(self, units: Sequence[Unit]) -> None:
        if self._db.is_shared and any(unit.tier is Tier.LOCAL for unit in units):
            raise Conflict(
                "A local unit never leaves its machine, and this home's data is on PostgreSQL. "
                "Choose another home with --home"
            )
        if new := [unit for unit in units if not unit.slot]:
            [(last,)] = await self._db.run("SELECT coalesce(max(slot), 0) FROM units")
            for slot, unit in enumerate(new, start=last + 1):
                unit.slot = slot
        replaced, texts = [], []
        for unit in units:
            unit.seq = self._changes.take(Topic.UNITS)
            if unit.body != unit.stored_body:
                if unit.text_id:
                    replaced.append(unit.text_id)
                if unit.body:
                    texts.append((unit.seq, unit.body))
                unit.text_id, unit.stored_body = unit.seq if unit.body else None, unit.body
        if replaced:
            self._changes.erased_text = True
            await self._db.run(f"UPDATE texts SET {self._db.wiped('body')} WHERE id IN ?", replaced)
            await Words(self._db, self._changes).erase(replaced)
            await Vectors(self._db, self._changes).erase(replaced)
            await Listings(self._db, self._changes).erase_snapshot()
        await self._db.insert("texts", texts)
        await self._db.insert(_INSERT, [_row(unit) for unit in units], _OVERWRITE)

    async def save_tallies(self, units: Sequence[Unit]) -> None:
        """For stored units on which only votes were counted. It spares the table's other indexes."""
        for unit in units:
            unit.seq = self._changes.take(Topic.UNITS)
        await self._db.insert(_INSERT, [_row(unit) for unit in units], _OVERWRITE_TALLIES)
