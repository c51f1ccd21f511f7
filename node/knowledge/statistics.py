"""Counts, all read off the index."""

from itertools import pairwise
from typing import NotRequired, TypedDict

from pyroaring import BitMap

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.knowledge.browsing import newest
from cqnode.node.knowledge.presentation import present
from cqnode.node.node import Node
from cqnode.node.search.index import Index
from cqnode.node.store.unit import REVIEWABLE, Unit
from cqnode.schema.replies import Stats
from cqnode.schema.times import DAY_MS, now_ms, rfc3339
from cqnode.sync.audience import Audience
from cqnode.sync.state import Status

_RECENT_UNITS = 5
_RECENT_EVENTS = 20
_TREND_DAYS = 30
# cq buckets confidence differently in its two reports.
_KNOWLEDGE_BOUNDS = (0, 30, 50, 70, 100)
_REVIEW_BOUNDS = (0, 30, 60, 80, 100)


class Activity(TypedDict):
    type: str
    unit_id: str
    summary: str
    timestamp: str
    reviewed_by: NotRequired[str]


class Day(TypedDict):
    date: str
    proposed: int
    approved: int
    rejected: int


class Trends(TypedDict):
    daily: list[Day]


class ReviewStats(TypedDict):
    counts: dict[str, int]
    domains: dict[str, int]
    confidence_distribution: dict[str, int]
    recent_activity: list[Activity]
    trends: Trends


class Overview(ReviewStats):
    """With what cq's shape has no room for."""

    tiers: dict[str, int]
    origins: dict[str, int]


def _counts(index: Index, field: str, among: BitMap) -> dict[str, int]:
    """Commonest first. The index's own order would tell of hidden units."""
    counts = [(-among.intersection_cardinality(slots), value) for value, slots in index.values(field).items()]
    return {value: -count for count, value in sorted(counts) if count}


def _distribution(index: Index, audience: Audience, bounds: tuple[int, ...]) -> dict[str, int]:
    levels = [(min(level, bounds[-1] - 1), len(slots)) for level, slots in index.confidence_levels(audience)]
    return {
        f"{lower / 100}-{upper / 100}": sum(count for level, count in levels if lower <= level < upper)
        for lower, upper in pairwise(bounds)
    }


async def knowledge_stats(node: Node, caller: Caller) -> Stats:
    index = await node.catalog.index()
    seen = index.having("seen", caller.audience)
    stats = Stats(
        total_count=len(seen),
        tier_counts=_counts(index, "tier", seen),
        domain_counts=_counts(index, "tag", seen),
        confidence_distribution=_distribution(index, caller.audience, _KNOWLEDGE_BOUNDS),
        recent=[],
    )
    recent = await node.store.read.units.in_slots(
        newest(index.having("ranked", caller.audience), _RECENT_UNITS)
    )
    stats["recent"] = await present(node, recent, caller.audience)
    return stats


def _activity(unit: Unit) -> Activity:
    activity = Activity(
        type="proposed" if unit.status is Status.PENDING else unit.status,
        unit_id=unit.id,
        summary=unit.text()["insight"]["summary"],
        timestamp=rfc3339(unit.reviewed_at or unit.created_at),
    )
    if unit.reviewed_by:
        activity["reviewed_by"] = unit.reviewed_by
    return activity


async def review_stats(node: Node, caller: Caller) -> ReviewStats:
    caller.require(Role.REVIEWER)
    lately = await node.store.read.units.lately_active(_RECENT_EVENTS)
    index = await node.catalog.index()
    today = now_ms() // DAY_MS
    days = [
        Day(
            date=rfc3339(day * DAY_MS)[:10],
            proposed=len(index.having("proposed", day)),
            approved=len(index.having(Status.APPROVED, day)),
            rejected=len(index.having(Status.REJECTED, day)),
        )
        for day in range(today - _TREND_DAYS + 1, today + 1)
    ]
    return ReviewStats(
        counts={status: len(index.having("status", status)) for status in REVIEWABLE},
        domains=_counts(index, "tag", index.having("seen", Audience.ORGANISATION)),
        confidence_distribution=_distribution(index, Audience.ORGANISATION, _REVIEW_BOUNDS),
        recent_activity=[_activity(unit) for unit in lately],
        trends=Trends(daily=days),
    )


async def overview(node: Node, caller: Caller) -> Overview:
    stats = await review_stats(node, caller)
    index = await node.catalog.index()
    served = index.having("seen", Audience.ORGANISATION)
    return {**stats, "tiers": _counts(index, "tier", served), "origins": _counts(index, "origin", served)}


async def pending_count(node: Node, caller: Caller) -> int:
    caller.require(Role.REVIEWER)
    return len((await node.catalog.index()).having("status", Status.PENDING))
