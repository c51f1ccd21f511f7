"""One ranking for the few units that several sources gave for one query."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

from cqnode.node.search.weights import query_weights, rarity, standing, term_levels
from cqnode.schema.lessons import Query
from cqnode.schema.replies import KnowledgeUnit
from cqnode.schema.scoring import hundredths, rank, relevance
from cqnode.schema.tags import BUILT_IN_ALIASES, Aliases, fold


def _relevance(query: Query, unit: KnowledgeUnit, aliases: Aliases, jaccard: float) -> float:
    def overlap(asked: Iterable[str], held: Iterable[str]) -> bool:
        return not set(map(aliases.key, asked)).isdisjoint(map(aliases.key, held))

    context = unit["context"]
    return relevance(
        jaccard,
        overlap(query.languages, context["languages"]),
        overlap(query.frameworks, context["frameworks"]),
        bool(fold(query.pattern)) and fold(query.pattern) == fold(context["pattern"]),
    )


def _tag_score(query: Query, unit: KnowledgeUnit, aliases: Aliases) -> float:
    asked, held = set(map(aliases.key, query.domains)), set(map(aliases.key, unit["domains"]))
    fit = _relevance(query, unit, aliases, len(asked & held) / len(asked | held)) if asked & held else 0
    return rank(fit, hundredths(unit["evidence"]["confidence"]))


def _text_scores(query: Query, units: Sequence[KnowledgeUnit], aliases: Aliases) -> dict[str, float]:
    weights = query_weights(aliases, query)
    levels = [term_levels(unit) for unit in units]
    holders = Counter(term for held in levels for term in held.keys() & weights.keys())
    worth = {term: weights[term] * rarity(count, len(units)) for term, count in sorted(holders.items())}
    return {
        unit["id"]: sum(worth[term] * held.get(term, 0) for term in worth)
        * standing(_relevance(query, unit, aliases, 0), hundredths(unit["evidence"]["confidence"]))
        for unit, held in zip(units, levels, strict=True)
    }


def merge(
    query: Query, *lists: Sequence[KnowledgeUnit], aliases: Aliases = BUILT_IN_ALIASES
) -> list[KnowledgeUnit]:
    """Of two units with one id, that in the earlier list is kept.

    Exact tags are ranked afresh. Otherwise each source's own order is kept, since it knows more than
    a handful of units can show, and scores only decide whose unit comes next.
    """
    units = {unit["id"]: unit for some in reversed(lists) for unit in some}
    by_tags = {} if query.text else {id: _tag_score(query, unit, aliases) for id, unit in units.items()}
    exact = sorted(((score, id) for id, score in by_tags.items() if score), reverse=True)
    ids = [id for _, id in exact]
    if len(ids) < query.limit:
        others = [[unit["id"] for unit in some if not by_tags.get(unit["id"])] for some in lists]
        scores = _text_scores(query, list(units.values()), aliases)
        ids += heapq.merge(*others, key=scores.__getitem__, reverse=True)
    return [units[id] for id in dict.fromkeys(ids)][: query.limit]
