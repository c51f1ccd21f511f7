"""What reviewers look through: the queue, and units of any status."""

from datetime import date
from itertools import islice
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import AfterValidator, Field
from pyroaring import BitMap

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.guardrails.warnings import UnitWarning, warnings_for
from cqnode.node.knowledge.presentation import present_whole, unit_not_found
from cqnode.node.knowledge.similarity import approved_like, pending_like
from cqnode.node.node import Node
from cqnode.node.search.index import Index
from cqnode.node.search.text import having_words
from cqnode.node.store.unit import REVIEWABLE, Unit
from cqnode.schema.fields import Model
from cqnode.schema.lessons import QueryText
from cqnode.schema.replies import Flag, KnowledgeUnit
from cqnode.schema.times import now_ms, rfc3339
from cqnode.sync.audience import Audience
from cqnode.sync.state import Status

MAX_PAGE = 500

_Limit = Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, MAX_PAGE))]
_Confidence = Annotated[float, Field(allow_inf_nan=False)]


class Paging(Model):
    limit: _Limit = 20
    offset: Annotated[int, Field(ge=0, le=2**31)] = 0


class UnitFilter(Paging):
    limit: _Limit = 100
    status: Literal["pending", "approved", "rejected"] | None = None
    domain: str | None = None
    text: QueryText = Field("", description="Only units that have all these words, in any form.")
    confidence_min: _Confidence | None = Field(None, description="Inclusive.")
    confidence_max: _Confidence | None = Field(None, description="Exclusive below 1.0.")
    tier: Literal["private", "public"] | None = None
    origin: str | None = Field(None, description="An organisation's id, `ours` or `partners`.")
    author: str | None = Field(None, description="Only this account's pending units.")
    day: date | None = Field(None, description="When it was given that status or, with no other, proposed.")
    only: Literal["flagged", "stale", "superseded", "contested"] | None = None

    def allows(self, confidence: float) -> bool:
        below = self.confidence_max is None or self.confidence_max >= 1 or confidence < self.confidence_max
        return below and (self.confidence_min is None or confidence >= self.confidence_min)


class Item(TypedDict):
    knowledge_unit: KnowledgeUnit
    status: Status
    reviewed_by: NotRequired[str]
    reviewed_at: NotRequired[str]


class Listed(Item):
    """An item, with what cq's shape has no room for."""

    nominated: bool
    flags: list[Flag]  # The unit's own list leaves out a duplicate flag that names no other unit.


class _Place(TypedDict):
    total: int
    offset: int
    limit: int


class ItemPage(_Place):
    items: list[Item]


class ListedPage(_Place):
    items: list[Listed]


class Dossier(Listed):
    origin: str
    is_ours: bool
    reason: str | None
    warnings: list[dict[str, str]]
    similar: list[KnowledgeUnit]
    similar_pending: list[KnowledgeUnit]


async def _items(node: Node, units: list[Unit]) -> list[Item]:
    items = []
    for unit, shown in zip(units, await present_whole(node, units, Audience.ORGANISATION), strict=True):
        item = Item(knowledge_unit=shown, status=unit.status)
        if unit.reviewed_by and unit.reviewed_at:
            item |= {"reviewed_by": unit.reviewed_by, "reviewed_at": rfc3339(unit.reviewed_at)}
        items.append(item)
    return items


async def _listed(node: Node, units: list[Unit]) -> list[Listed]:
    flag_ids = [flag.id for unit in units for flag in unit.inside.flags]
    details = await node.store.read.ballots.details([unit.id for unit in units], flag_ids) if flag_ids else {}
    listed: list[Listed] = []
    for unit, item in zip(units, await _items(node, units), strict=True):
        visible = {flag.get("duplicate_of") for flag in item["knowledge_unit"]["flags"]}
        flags = []
        for flag in unit.inside.flags:
            flags.append(Flag(reason=flag.reason, timestamp=rfc3339(flag.time)))
            if flag.duplicate_of and flag.duplicate_of.id in visible:
                flags[-1]["duplicate_of"] = flag.duplicate_of.id
            if flag.id in details:
                flags[-1]["detail"] = details[flag.id]
        listed.append({**item, "nominated": unit.nominated, "flags": flags})
    return listed


def select(node: Node, index: Index, wanted: UnitFilter) -> BitMap:
    statuses = [wanted.status] if wanted.status else REVIEWABLE
    parts = [BitMap.union(BitMap(), *(index.having("status", status) for status in statuses))]
    if wanted.domain:
        parts.append(index.matching("tag", [wanted.domain]))
    for field, value in (("tier", wanted.tier), ("waiting", wanted.author)):
        if value:
            parts.append(index.having(field, value))
    if wanted.origin in ("ours", "partners"):
        ours = index.having("origin", node.identity.trust.us)
        parts.append(ours if wanted.origin == "ours" else parts[0] - ours)
    elif wanted.origin:
        parts.append(index.having("origin", wanted.origin))
    if wanted.day:
        event = wanted.status if wanted.status in (Status.APPROVED, Status.REJECTED) else "proposed"
        parts.append(index.having(event, (wanted.day - date(1970, 1, 1)).days))
    if wanted.confidence_min is not None or wanted.confidence_max is not None:
        levels = index.confidence_levels("review")
        parts.append(
            BitMap.union(BitMap(), *(slots for level, slots in levels if wanted.allows(level / 100)))
        )
    if wanted.only == "stale":
        parts.append(index.unconfirmed_since(now_ms() - node.settings.stale_after))
        parts.append(index.having("status", Status.APPROVED))
    elif wanted.only:
        parts.append(index.having("is", wanted.only))
    if wanted.only in ("stale", "flagged"):  # A superseded unit needs no more mending.
        parts.append(parts[0] - index.having("is", "superseded"))
    return BitMap.intersection(*parts)


def newest(slots: BitMap, limit: int, offset: int = 0) -> list[int]:
    last = len(slots) - 1 - offset
    return [slots[place] for place in range(last, max(last - limit, -1), -1)]


async def _page(
    node: Node, caller: Caller, wanted: UnitFilter, oldest_first: bool
) -> tuple[list[Unit], _Place]:
    caller.require(Role.REVIEWER)
    slots = select(node, await node.catalog.index(), wanted)
    if wanted.text:
        slots = await having_words(await node.words.catch_up(), wanted.text, slots)
    limit, offset = wanted.limit, wanted.offset
    if not oldest_first:
        page = newest(slots, limit, offset)
    else:
        page = list(islice(slots.iter_equal_or_larger(slots[offset]), limit)) if offset < len(slots) else []
    units = [unit for unit in await node.store.read.units.in_slots(page) if unit.is_reviewable()]
    return units, _Place(total=len(slots), offset=offset, limit=limit)


async def list_units(node: Node, caller: Caller, wanted: UnitFilter, oldest_first: bool = False) -> ItemPage:
    """In cq's shape."""
    units, place = await _page(node, caller, wanted, oldest_first)
    return {"items": await _items(node, units), **place}


async def browse(node: Node, caller: Caller, wanted: UnitFilter, oldest_first: bool = False) -> ListedPage:
    units, place = await _page(node, caller, wanted, oldest_first)
    return {"items": await _listed(node, units), **place}


async def queue(node: Node, caller: Caller, paging: Paging) -> ItemPage:
    wanted = UnitFilter(status="pending", limit=paging.limit, offset=paging.offset)
    return await list_units(node, caller, wanted, oldest_first=True)


async def pending_from(node: Node, caller: Caller, author: str) -> list[str]:
    caller.require(Role.REVIEWER)
    index = await node.catalog.index()
    return [index.id_of(slot) for slot in index.having("waiting", author)]


async def _find(node: Node, caller: Caller, unit_id: str) -> Unit:
    caller.require(Role.REVIEWER)
    unit = await node.store.read.units.get(unit_id)
    if unit is None or not unit.is_reviewable():
        raise unit_not_found()
    return unit


async def get_item(node: Node, caller: Caller, unit_id: str) -> Item:
    [item] = await _items(node, [await _find(node, caller, unit_id)])
    return item


async def get_dossier(node: Node, caller: Caller, unit_id: str) -> Dossier:
    unit = await _find(node, caller, unit_id)
    [item] = await _listed(node, [unit])
    text = unit.text()
    return {
        **item,
        "origin": node.identity.trust.name_of(unit.origin),
        "is_ours": unit.origin == node.identity.trust.us,
        "reason": unit.reason,
        "warnings": [UnitWarning._asdict(warning) for warning in warnings_for(text)],
        "similar": await approved_like(node, Audience.ORGANISATION, text, unit.id),
        "similar_pending": await pending_like(node, text, unit.id),
    }
