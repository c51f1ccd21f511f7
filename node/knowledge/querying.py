"""Reading approved units."""

from pydantic_core import to_json

from cqnode.node.accounts.caller import Caller
from cqnode.node.knowledge.presentation import present, references, stale_at, unit_not_found
from cqnode.node.node import Node
from cqnode.node.search.filling import fill
from cqnode.node.search.fusing import rank_by_text
from cqnode.node.search.index import Index
from cqnode.node.search.ranking import rank_by_tags
from cqnode.schema.lessons import Query
from cqnode.schema.replies import KnowledgeUnit
from cqnode.schema.times import LATEST_MS, now_ms
from cqnode.sync.audience import Audience


async def query(node: Node, caller: Caller, asked: Query) -> list[bytes]:
    """The best units, each already in JSON."""
    index = await node.catalog.index()
    slots = await _rank(node, index, asked, caller.audience)
    audience, cache, seqs, now = caller.audience, node.catalog.bodies, index.contents.seqs, now_ms()
    bodies = {slot: cache.get(slot, audience, seqs[slot], now) for slot in slots}
    if missing := [slot for slot, body in bodies.items() if body is None]:
        bodies |= await _read_bodies(node, missing, audience, now)
    return [body for body in bodies.values() if body]


async def _rank(node: Node, index: Index, asked: Query, audience: Audience) -> list[int]:
    if asked.text:
        edition = await node.words.catch_up_briefly(index.contents.newest_served_text)
        return await rank_by_text(index, edition, node.meanings, asked, audience)
    slots = rank_by_tags(index, asked, audience)
    if asked.domains and len(slots) < asked.limit:
        edition = await node.words.catch_up_briefly(index.contents.newest_served_text)
        return await fill(index, edition, asked, audience, slots)
    return slots


async def _read_bodies(node: Node, slots: list[int], audience: Audience, now: int) -> dict[int, bytes]:
    cache = node.catalog.bodies
    units = {unit.id: unit for unit in await node.store.read.units.in_slots(slots)}
    bodies = {}
    for shown in await present(node, list(units.values()), audience):
        unit = units[shown["id"]]
        bodies[unit.slot] = to_json(shown)
        tally = unit.tally_for(audience)
        if tally and not references(tally):  # How a reference is shown depends on another unit.
            turns_stale = stale_at(node, tally)
            good_until = turns_stale if turns_stale > now else LATEST_MS
            cache.put(unit.slot, audience, unit.seq, good_until, bodies[unit.slot])
            cache.names[unit.origin] = node.identity.trust.name_of(unit.origin)
    return bodies


async def get_unit(node: Node, caller: Caller, unit_id: str) -> KnowledgeUnit:
    for shown in await present(node, await node.store.read.units.with_ids([unit_id]), caller.audience):
        return shown
    raise unit_not_found()
