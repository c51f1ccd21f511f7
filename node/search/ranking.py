"""cq's ranking, computed exactly without looking at most of the units that match.

For one query, relevance depends only on how many tags matched, how many the unit has, and which parts
of its context matched. Each such class of units is an intersection of bitmaps. Classes are visited best
first, each split by confidence, until no later class could beat the results in hand.
"""

from collections import defaultdict
from functools import lru_cache
from itertools import product

import cq_schema
from pyroaring import BitMap

from cqnode.node.search.index import Index
from cqnode.schema.lessons import Query
from cqnode.schema.scoring import rank, relevance
from cqnode.schema.tags import fold
from cqnode.sync.audience import Audience

type _ContextMatch = tuple[bool, ...]  # Language, framework, pattern.


@lru_cache(maxsize=1024)
def _classes(asked: int, possible: _ContextMatch) -> list[tuple[float, int, int, _ContextMatch]]:
    """(relevance, tags matched, the unit's tags, context matched), best first."""
    classes = [
        (relevance(matched / (asked + size - matched), *context), matched, size, context)
        for matched in range(1, asked + 1)
        for size in range(matched, cq_schema.DOMAINS_MAX_ITEMS + 1)
        for context in product(*[(True, False) if part else (False,) for part in possible])
    ]
    return sorted(classes, reverse=True)


def by_matches(tags: list[BitMap]) -> list[BitMap]:
    """Element n holds the units that have at least n + 1 of the tags."""
    at_least: list[BitMap] = []
    for tag in tags:
        reached = [tag, *(some & tag for some in at_least)]
        at_least = [*map(BitMap.__or__, at_least, reached, strict=False), reached[-1]]
    return at_least


def context_matches(index: Index, query: Query) -> tuple[BitMap, BitMap, BitMap]:
    return (
        index.matching("language", query.languages),
        index.matching("framework", query.frameworks),
        index.having("pattern", fold(query.pattern)),
    )


class _Best:
    """Groups of units with equal scores, kept until enough better ones are found."""

    def __init__(self, limit: int) -> None:
        self.floor = 0.0  # No unit that scores less can be a result.
        self._limit = limit
        self._groups: dict[float, BitMap] = defaultdict(BitMap)

    def add(self, score: float, slots: BitMap) -> None:
        self._groups[score] |= slots
        found = 0
        for score in sorted(self._groups, reverse=True):
            found += len(self._groups[score])
            if found >= self._limit:
                self.floor = score
                break

    def slots(self, index: Index) -> list[int]:
        results: list[int] = []
        for score in sorted(self._groups, reverse=True):
            if len(results) < self._limit:
                results += index.highest_ids(self._groups[score], self._limit - len(results))
        return results


def rank_by_tags(index: Index, query: Query, audience: Audience) -> list[int]:
    """The slots of the best units that `audience` may see: by score, then by id, both descending."""
    tags = set(map(index.aliases.key, query.domains))
    levels = index.confidence_levels(audience)
    if not tags or not levels:
        return []
    context = context_matches(index, query)
    at_least = by_matches([index.matching("tag", [tag]) for tag in tags])
    ranked = index.having("ranked", audience)
    sizes = index.values("tags")

    best = _Best(query.limit)
    exactly: dict[int, BitMap] = {}
    sized: dict[tuple[int, int], BitMap] = {}
    for fit, matched, size, matches in _classes(len(tags), tuple(map(bool, context))):
        if rank(fit, levels[0][0]) < best.floor:
            break
        if not at_least[matched - 1] or str(size) not in sizes:
            continue
        if matched not in exactly:
            some = at_least[matched - 1] & ranked
            exactly[matched] = some - at_least[matched] if matched < len(tags) else some
        if (matched, size) not in sized:
            sized[matched, size] = exactly[matched] & sizes[str(size)]
        slots = sized[matched, size]
        for part, is_match in zip(context, matches, strict=True):
            if part and slots:
                slots = slots & part if is_match else slots - part
        left = len(slots)
        for confidence, level in levels:
            if not left or (score := rank(fit, confidence)) < best.floor:
                break
            if found := slots & level:
                best.add(score, found)
                left -= len(found)
    return best.slots(index)
