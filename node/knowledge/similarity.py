"""Near duplicates: units that use much the same words. They are hints for a person, and decide nothing."""

import math
from collections.abc import Mapping
from typing import Any

from pyroaring import BitMap

from cqnode.node.accounts.caller import Caller
from cqnode.node.knowledge.presentation import present
from cqnode.node.node import Node
from cqnode.node.search.postings import Edition
from cqnode.node.search.text import score
from cqnode.node.search.weights import term_levels
from cqnode.node.store.unit import Unit
from cqnode.schema.lessons import Content
from cqnode.schema.replies import KnowledgeUnit
from cqnode.sync.audience import Audience

MAX_NEAR_DUPLICATES = 3
LEAST_LIKENESS = 0.5

_CANDIDATES = 20


def _likeness(one: Mapping[int, int], other: Mapping[int, int]) -> float:
    """The cosine of two texts' levels."""
    shared = sum(one[term] * other[term] for term in one.keys() & other.keys())
    return shared / (math.hypot(*one.values()) * math.hypot(*other.values()))


async def most_alike(
    node: Node, edition: Edition, text: Mapping[str, Any], among: BitMap, excluding: str | None
) -> list[Unit]:
    levels = term_levels(text)
    candidates = list((await score(edition, levels, among)).best(_CANDIDATES))[:_CANDIDATES]
    alike = [
        (likeness, unit.id, unit)
        for unit in await node.store.read.units.in_slots(candidates)
        if unit.body and unit.id != excluding
        if (likeness := _likeness(levels, term_levels(unit.text()))) >= LEAST_LIKENESS
    ]
    return [unit for _, _, unit in sorted(alike, reverse=True)[:MAX_NEAR_DUPLICATES]]


async def approved_like(
    node: Node, audience: Audience, text: Mapping[str, Any], excluding: str | None
) -> list[KnowledgeUnit]:
    edition = await node.words.catch_up(node.catalog.newest_served_text)
    among = await node.catalog.having("ranked", audience)
    return await present(node, await most_alike(node, edition, text, among, excluding), audience)


async def near_duplicates(
    node: Node, caller: Caller, content: Content, excluding: str | None = None
) -> list[KnowledgeUnit]:
    """The units most like `content` that the caller's queries could find, closest first."""
    return await approved_like(node, caller.audience, content.model_dump(), excluding)
