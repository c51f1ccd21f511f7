"""Near duplicates: units that use much the same words. They are hints for a person, and decide nothing."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from pyroaring import BitMap

from cqnode.node.accounts.caller import Caller
from cqnode.node.knowledge.presentation import present, present_whole
from cqnode.node.node import Node
from cqnode.node.search.postings import Edition
from cqnode.node.search.text import score
from cqnode.node.search.weights import term_levels
from cqnode.node.store.unit import Unit
from cqnode.schema.lessons import Content
from cqnode.schema.replies import KnowledgeUnit
from cqnode.sync.audience import Audience
from cqnode.sync.state import Status

MAX_NEAR_DUPLICATES = 3
LEAST_LIKENESS = 0.55

_CANDIDATES = 20


def _likeness(one: Mapping[int, int], other: Mapping[int, int]) -> float:
    """The cosine of two texts' levels."""
    shared = sum(one[term] * other[term] for term in one.keys() & other.keys())
    return shared and shared / (math.hypot(*one.values()) * math.hypot(*other.values()))


def closest(text: Mapping[str, Any], units: Iterable[KnowledgeUnit]) -> list[KnowledgeUnit]:
    """Those of `units` that are near duplicates of `text`, closest first."""
    levels = term_levels(text)
    judged = [(_likeness(levels, term_levels(unit)), unit) for unit in units]
    judged.sort(key=lambda pair: (pair[0], pair[1]["id"]), reverse=True)
    return [unit for likeness, unit in judged[:MAX_NEAR_DUPLICATES] if likeness >= LEAST_LIKENESS]


async def _candidates(
    node: Node, edition: Edition, text: Mapping[str, Any], among: BitMap, excluding: str | None
) -> list[Unit]:
    slots = list((await score(edition, term_levels(text), among.copy())).best(_CANDIDATES))[:_CANDIDATES]
    return [unit for unit in await node.store.read.units.in_slots(slots) if unit.id != excluding]


async def approved_like(
    node: Node, audience: Audience, text: Mapping[str, Any], excluding: str | None
) -> list[KnowledgeUnit]:
    index = await node.catalog.index()
    edition = await node.words.catch_up_briefly(index.contents.newest_served_text)
    units = await _candidates(node, edition, text, index.having("ranked", audience), excluding)
    return closest(text, await present(node, units, audience))


async def pending_like(node: Node, text: Mapping[str, Any], excluding: str) -> list[KnowledgeUnit]:
    """For reviewers alone."""
    index = await node.catalog.index()
    edition = await node.words.catch_up_briefly(index.contents.seq)
    units = await _candidates(node, edition, text, index.having("status", Status.PENDING), excluding)
    still_held = [unit for unit in units if unit.is_reviewable()]
    return closest(text, await present_whole(node, still_held, Audience.ORGANISATION))


async def near_duplicates(
    node: Node, caller: Caller, content: Content, excluding: str | None = None
) -> list[KnowledgeUnit]:
    """The units most like `content` that the caller's queries could find, closest first."""
    return await approved_like(node, caller.audience, content.model_dump(), excluding)
