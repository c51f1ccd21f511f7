"""What one machine holds, read from its database, and what it serves, asked of the product."""

import json
from typing import NamedTuple

from cqnode.node.accounts.caller import Caller
from cqnode.node.knowledge import querying
from cqnode.node.knowledge.presentation import present
from cqnode.schema.lessons import Query
from cqnode.sync.audience import Audience
from simulation import model
from simulation.lessons import EVERY_LESSON, lessons_in

AUDIENCES = {Audience.ORGANISATION: ("private", "public"), Audience.PUBLIC: ("public",)}
_EVERYTHING = Query(domains=[EVERY_LESSON], limit=50)


class Row(NamedTuple):
    lesson: str | None  # None once its text is erased.
    origin: str
    status: str
    tier: str
    author: str | None


class Sighting(NamedTuple):
    records: dict  # By payload.
    model: model.Model
    units: dict
    ballots: set
    outbox: dict
    served: dict  # By audience, then by id.

    def id_of(self, lesson):
        return next((unit_id for unit_id, row in self.units.items() if row.lesson == lesson), None)

    def lessons(self, **wanted):
        rows = (row for row in self.units.values() if wanted.items() <= row._asdict().items())
        return [row.lesson for row in rows if row.lesson]


async def sight(machine):
    rows, node = machine.disk.rows, machine.node
    signed = rows("SELECT payload, signature FROM records WHERE NOT erased ORDER BY seq")
    records = {payload: model.read(payload, signature) for payload, signature in signed}
    units = {
        unit_id: Row(min(lessons_in(body or b""), default=None), *rest)
        for unit_id, body, *rest in rows(
            """SELECT units.id, body, origin, status, tier, author
               FROM units LEFT JOIN texts ON texts.id = text_id ORDER BY slot"""
        )
    }
    ballots = set(rows("SELECT voter, unit_id, vote_id FROM ballots WHERE voter != '' AND vote_id NOTNULL"))
    outbox = {key: tuple(rest) for key, *rest in rows("SELECT id, kind, unit_id, state FROM outbox")}
    stored = await node.store.read.units.with_ids(list(units))
    served = {audience: await _served(node, stored, audience) for audience in AUDIENCES}
    expected = model.Model(node.identity.trust.us, records.values())
    return Sighting(records, expected, units, ballots, outbox, served)


async def _served(node, stored, audience):
    """As a query gives them, from the index and its cache, and those that it leaves out as `get` does."""
    found = map(json.loads, await querying.query(node, Caller("", audience), _EVERYTHING))
    ranked = {unit["id"]: unit for unit in found}
    others = await present(node, [unit for unit in stored if unit.id not in ranked], audience)
    return {
        unit["id"]: model.Served(
            origin=unit.get("extensions", {}).get("cqnode:provenance", {}).get("origin_id"),
            summary=unit["insight"]["summary"],
            tier=str(unit["tier"]),
            confidence=round(unit["evidence"]["confidence"] * 100),
            confirmations=unit["evidence"]["confirmations"],
            superseded_by=unit.get("superseded_by"),
            is_ranked=unit["id"] in ranked,
        )
        for unit in [*ranked.values(), *others]
    }
