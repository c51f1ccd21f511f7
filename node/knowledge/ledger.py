"""One transaction's view of records and units. All records, ours or received, enter through `add`.

Invariant: when the transaction commits, each unit's row is what `derive` makes of the records on its id.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from cqnode.node.guardrails.warnings import needs_review
from cqnode.node.home import Home
from cqnode.node.identity import Identity
from cqnode.node.knowledge.projection import count_latest, has_lost_text, project, unsettled_clash
from cqnode.node.settings import Settings
from cqnode.node.store.history import Event
from cqnode.node.store.records import Held
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Tables
from cqnode.node.store.unit import Unit
from cqnode.schema.lessons import Content, Tier
from cqnode.schema.times import LATEST_MS, now_ms
from cqnode.sync.records import (
    KeyRecord,
    Record,
    Ref,
    Retraction,
    Ruling,
    Signed,
    Supersession,
    Verdict,
    Vote,
)
from cqnode.sync.retention import owes_public_retraction, spent
from cqnode.sync.state import MAX_CYCLE_LENGTH, Status, derive, retractions
from cqnode.sync.trust import Trust
from cqnode.sync.turns import Turn

_UNITS_PER_STEP = 250

log = logging.getLogger(__name__)

type _Records = dict[str, list[Record]]


def _is_suspect(content: Content) -> bool:
    return needs_review(content.model_dump())


def _in_steps(unit_ids: list[str]) -> Iterator[list[str]]:
    """Between steps, the event loop serves other callers."""
    return (unit_ids[start : start + _UNITS_PER_STEP] for start in range(0, len(unit_ids), _UNITS_PER_STEP))


class Ledger:
    def __init__(self, tables: Tables, home: Home, settings: Settings, identity: Identity) -> None:
        self.tables = tables
        self.home = home
        self.settings = settings
        self.identity = identity
        self.now = now_ms()
        self._units: dict[str, Unit | None] = {}
        self._changed: dict[str, Unit] = {}
        self._recounted: dict[str, Unit] = {}
        self._contents: dict[bytes, Content] = {}
        self._events: list[Event] = []
        self._dropped = 0

    @property
    def trust(self) -> Trust:
        return self.identity.trust

    async def units(self, ids: Iterable[str]) -> dict[str, Unit]:
        """Those that exist, as this transaction has left them."""
        ids = list(ids)
        unread = [unit_id for unit_id in ids if unit_id not in self._units]
        self._units |= dict.fromkeys(unread)
        self._units |= {unit.id: unit for unit in await self.tables.units.with_ids(unread)}
        return {unit_id: unit for unit_id in ids if (unit := self._units[unit_id])}

    async def copies(self, fingerprints: Iterable[str]) -> dict[str, list[Unit]]:
        """The stored units that have each of these contents, oldest first."""
        copies = defaultdict(list)
        for stored in await self.tables.units.with_fingerprints(list(fingerprints)):
            unit = self._units[stored.id] = self._units.get(stored.id) or stored
            copies[unit.fingerprint].append(unit)
        return copies

    def content_of(self, unit: Unit) -> Content:
        if unit.body not in self._contents:
            self._contents[unit.body] = Content.model_validate_json(unit.body)
        return self._contents[unit.body]

    def put(self, unit: Unit) -> None:
        self._units[unit.id] = self._changed[unit.id] = unit

    def note(self, actor: str, action: str, subject: str) -> None:
        self._events.append(Event(self.now, actor, action, subject))

    async def flush(self) -> None:
        await self.tables.history.add(self._events)
        await self.tables.units.save(list(self._changed.values()))
        only_recounted = [unit for unit in self._recounted.values() if unit.id not in self._changed]
        await self.tables.units.save_tallies(only_recounted)
        self._units, self._changed, self._recounted, self._events = {}, {}, {}, []

    def sign(self, kind: type[Record], audience: Tier, after: int = 0, **fields: Any) -> Signed:
        """`after` is the time of our last record on the same subject, which this one must follow."""
        key = self.identity.key
        time = min(max(self.now, after + 1), LATEST_MS)
        return Signed.by(key, kind(org=self.trust.us, key=key.id, time=time, audience=audience, **fields))

    def rule(self, verdict: Verdict, unit: Ref, held: Iterable[Record], **fields: Any) -> Signed:
        """Sign a ruling on a unit that is later than those among the records `held` on it."""
        times = [one.time for one in held if isinstance(one, Ruling) and self.trust.vouches_for(one)]
        return self.sign(Ruling, Tier.PRIVATE, max(times, default=0), verdict=verdict, unit=unit, **fields)

    async def reread_identity(self) -> None:
        self.tables.changes.take(Topic.TRUST)
        self.identity = await Identity.read(self.home, self.tables)

    async def add(self, records: Sequence[Signed], via: str | None = None) -> int:
        """Store records that are known to be genuine and new, and bring the units up to date.

        Gives how many were kept: one that is already spent is not.
        """
        before, dropped = self.trust, self._dropped
        if general := [signed for signed in records if signed.record.unit is None]:
            await self.tables.records.add(general, via, self.now)
            if any(isinstance(signed.record, KeyRecord | Ruling) for signed in general):
                await self.reread_identity()

        fresh: dict[str, list[Signed]] = defaultdict(list)
        for signed in records:
            if signed.record.unit:
                fresh[signed.record.unit.id].append(signed)
        for ids in _in_steps(list(fresh)):
            await self._add_on_units({unit_id: fresh[unit_id] for unit_id in ids}, via)
        if self.trust is not before:
            await self._derive_again(self.trust.changed_since(before))
        return len(records) - (self._dropped - dropped)

    async def _add_on_units(self, fresh: dict[str, list[Signed]], via: str | None) -> None:
        us, units = self.trust.us, await self.units(fresh)
        arrivals = {unit_id: [signed.record for signed in fresh[unit_id]] for unit_id in units}
        votes = [one for some in arrivals.values() for one in some if isinstance(one, Vote) and one.org == us]
        known = await self.tables.records.known_votes([vote.id for vote in votes])
        counted = []
        for unit in units.values():
            if count_latest(unit, arrivals[unit.id], us, known, are_new=via is None):
                self._recounted[unit.id] = unit
                counted += fresh.pop(unit.id)
        await self.tables.records.add(counted, via, self.now)
        if fresh:
            await self._settle(fresh, via)

    async def _derive_again(self, orgs: set[str]) -> None:
        affected = orgs & (await self.tables.records.counts()).keys()
        ids = await self.tables.records.units_named_by(list(affected)) if affected else []
        for some in _in_steps(ids):
            await self._settle({unit_id: [] for unit_id in some}, None)
            await self.flush()

    async def _settle(self, fresh: dict[str, list[Signed]], via: str | None) -> None:
        about, erased, answers = await self._store(fresh, via)
        # A supersession that comes or goes can close or open a cycle, which changes every unit on it.
        changed = chain((signed.record for some in fresh.values() for signed in some), *erased.values())
        relinked = {record.successor.id for record in changed if isinstance(record, Supersession)}
        successors = await self._read_successors(about, relinked)
        ids = [*fresh, *successors] if relinked else list(fresh)
        if relinked:
            await self._read_successors(about, set())

        us, units = self.trust.us, await self.units(ids)
        gone, quoted, turn = [], [], Turn(0.005)
        for unit_id in ids:
            await turn.yield_if_over()
            unit, records = units.get(unit_id), about[unit_id]
            outcome = derive(unit_id, about, self.trust, _is_suspect)
            if self.identity.can_sign and (kept := unsettled_clash(unit, outcome, records, us)):
                log.warning("%s has more than one claim; keeping that of %s", unit_id, kept.record.org)
                ref, fingerprint = kept.record.unit, kept.fingerprint
                answers.append(self.rule(Verdict.ACCEPT, ref, records, fingerprint=fingerprint))
                continue
            ours = [one for one in retractions(records, self.trust) if one.org == us]
            if projected := project(unit_id, unit, outcome, ours, us, self.now):
                self.put(projected)
                gone += [projected.fingerprint] if ours else []
            if ours or (unit and has_lost_text(unit, records, erased.get(unit_id, []), self.trust)):
                quoted.append(unit_id)
        if gone:
            quoted += await self._erase_queued_copies(gone)
        if quoted:  # A flag's detail may quote the unit.
            await self.tables.ballots.erase_details(quoted)
        if answers:
            await self.add(answers)

    async def _store(
        self, fresh: dict[str, list[Signed]], via: str | None
    ) -> tuple[_Records, _Records, list[Signed]]:
        """Store what is new and erase what is spent.

        Gives the records left on each id, those erased, and those that we now owe.
        """
        held = await self._held_on(list(fresh))
        about: _Records = {}
        stored: list[Signed] = []
        erased: dict[str, list[Held]] = {}
        answers = []
        for unit_id, arrivals in fresh.items():
            records = [one.record for one in held[unit_id]] + [signed.record for signed in arrivals]
            if dead := {id(record) for record in spent(records, self.trust)}:
                if self.identity.can_sign and owes_public_retraction(records, self.trust):
                    answers.append(self.sign(Retraction, Tier.PUBLIC, unit=(self.trust.us, unit_id)))
                erased[unit_id] = [one for one in held[unit_id] if id(one.record) in dead]
                arrivals = [signed for signed in arrivals if id(signed.record) not in dead]
                records = [record for record in records if id(record) not in dead]
            about[unit_id] = records
            stored += arrivals
        self._dropped += sum(map(len, fresh.values())) - len(stored)
        await self.tables.records.add(stored, via, self.now)
        if seqs := [one.seq for some in erased.values() for one in some]:
            await self.tables.records.erase(seqs)
        return about, {unit_id: [one.record for one in some] for unit_id, some in erased.items()}, answers

    async def _held_on(self, unit_ids: list[str]) -> dict[str, list[Held]]:
        held: dict[str, list[Held]] = {unit_id: [] for unit_id in unit_ids}
        for one in await self.tables.records.on_units(unit_ids):
            if one.record.unit:
                held[one.record.unit.id].append(one)
        return held

    async def _read_successors(self, about: _Records, also: set[str]) -> list[str]:
        """Add to `about` the records of the units that replace those in it, and of theirs in turn."""
        found: list[str] = []
        step = list(about)
        for _ in range(MAX_CYCLE_LENGTH):
            records = (record for unit_id in step for record in about[unit_id])
            named = {record.successor.id for record in records if isinstance(record, Supersession)}
            if not (step := sorted((named | also) - about.keys())):
                break
            found += step
            for unit_id, held in (await self._held_on(step)).items():
                about[unit_id] = [one.record for one in held]
        return found

    async def _erase_queued_copies(self, fingerprints: list[str]) -> list[str]:
        """Gives their ids."""
        erased = []
        for copies in (await self.copies(filter(None, fingerprints))).values():
            for copy in copies:
                if copy.origin == self.trust.us and copy.status in (Status.PENDING, Status.REJECTED):
                    copy.erase(Status.RETRACTED)
                    self.put(copy)
                    erased.append(copy.id)
        return erased
