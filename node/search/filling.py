"""Places that exact tags leave spare go to units whose text or context holds those tags.

In order: more of the tags, a tag in a prominent place, matching context, confidence, and id.
"""

from pyroaring import BitMap

from cqnode.node.search.bitsliced import best_first
from cqnode.node.search.index import Index
from cqnode.node.search.postings import Edition
from cqnode.node.search.ranking import by_matches, context_matches
from cqnode.node.search.weights import ways_to_hold
from cqnode.schema.lessons import Query
from cqnode.sync.audience import Audience


async def fill(
    index: Index, edition: Edition, query: Query, audience: Audience, taken: list[int]
) -> list[int]:
    """`taken`, and then the slots that fill it up to the query's limit."""
    aliases = index.aliases
    tags = {aliases.key(tag): ways_to_hold(aliases, tag) for tag in query.domains}.values()
    postings = await edition.postings({term for ways in tags for way in ways for term in way})

    holding, prominent = [], BitMap()
    for ways in tags:
        holding.append(BitMap())
        for way in ways:
            if held := BitMap.intersection(*[postings[term].holders for term in way]):
                holding[-1] |= held
                prominent |= BitMap.intersection(*[postings[term].prominent for term in way])
    any_tag, *more_tags = by_matches(holding)
    candidates = (any_tag & index.having("ranked", audience)) - BitMap(taken)
    if not candidates:
        return taken

    levels = [level for _, level in index.confidence_levels(audience)]
    slots = list(taken)
    for tied in best_first(
        candidates, [*reversed(more_tags), prominent, *context_matches(index, query), *levels]
    ):
        slots += index.highest_ids(tied, query.limit - len(slots))
        if len(slots) == query.limit:
            break
    return slots
