"""BM25: how much a term counts in a unit, in a query, and among the units that a caller may see.

A term's level in a unit depends on that unit alone, since lengths are set against fixed ones and not
against an average. Levels can therefore be stored, and no unit's text moves another's score through them.
"""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cqnode.node.search.words import label_term, required_terms, terms_of
from cqnode.node.store.words import LEVEL_BITS
from cqnode.schema.lessons import Query
from cqnode.schema.tags import Aliases, fold

TOP_LEVEL = (1 << LEVEL_BITS) - 1
PROMINENT_LEVEL = 9  # About that of a word in the summary, or of one that is repeated.

_SATURATION = 2
_LENGTH_EFFECT = 0.8
_USUAL_TERMS = 40
_USUAL_SUMMARY_TERMS = 6
_SUMMARY_BONUS = 0.35
_LABEL_LEVEL = 6

_TAG_WORD_WEIGHT = 0.7
_TAG_WEIGHT = 0.3
_ALIAS_SHARE = 0.5
_SHORTEST_ALIAS_IN_TEXT = 3  # In prose, `go` is seldom what `golang` means.


def _relative(length: int, usual: int) -> float:
    return 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / usual


def _level(weight: float) -> int:
    return min(max(round(weight * TOP_LEVEL), 1), TOP_LEVEL)


@lru_cache(maxsize=1024)
def _levels_by_count(length: int) -> list[int]:
    damping = _SATURATION * _relative(length, _USUAL_TERMS)
    return [_level(count / (count + damping)) for count in range(64)]


def term_levels(text: Mapping[str, Any]) -> dict[int, int]:
    """From 1 to `TOP_LEVEL`, for each term of a unit's `domains`, `insight` and `context`."""
    insight, context = text["insight"], text["context"]
    labels = [*text["domains"], *context["languages"], *context["frameworks"]]
    summary = terms_of(insight["summary"])
    body = terms_of(f"{insight['detail']} {insight['action']}")
    counts = Counter(summary + body + terms_of(" ".join([*labels, context["pattern"]])))

    by_count = _levels_by_count(len(body))
    levels = {term: by_count[count if count < 64 else -1] for term, count in counts.items()}
    bonus = _level(_SUMMARY_BONUS / _relative(len(summary), _USUAL_SUMMARY_TERMS))
    for term in set(summary):
        levels[term] = min(levels[term] + bonus, TOP_LEVEL)
    for label in labels:
        levels[label_term(fold(label))] = _LABEL_LEVEL
    return levels


def _names_in_text(aliases: Aliases, tag: str) -> list[str]:
    return [name for name in aliases.names(tag) if name == fold(tag) or len(name) >= _SHORTEST_ALIAS_IN_TEXT]


@lru_cache(maxsize=4096)
def ways_to_hold(aliases: Aliases, tag: str) -> list[frozenset[int]]:
    """A unit's text or context holds a tag if it has all the terms of one of these sets."""
    ways = {required_terms(name) for name in _names_in_text(aliases, tag)}
    ways |= {frozenset([label_term(name)]) for name in aliases.names(tag)}
    return [way for way in ways if way]


def _with_aliases(aliases: Aliases, text: str, names: list[str]) -> dict[int, float]:
    others = [
        term
        for name in names
        for other in _names_in_text(aliases, name)
        if len(terms := required_terms(other)) == 1
        for term in terms
    ]
    return dict.fromkeys(others, _ALIAS_SHARE) | dict.fromkeys(terms_of(text), 1.0)


def query_weights(aliases: Aliases, query: Query) -> dict[int, float]:
    known = {word for one in query.text.lower().split() if (word := one.strip(".,:;?()")) in aliases.groups}
    weights = _with_aliases(aliases, query.text, sorted(known))
    for term, share in _with_aliases(aliases, " ".join(query.domains), query.domains).items():
        weights[term] = weights.get(term, 0) + share * _TAG_WORD_WEIGHT
    return weights | {label_term(name): _TAG_WEIGHT for tag in query.domains for name in aliases.names(tag)}


def rarity(holders: int, units: int) -> float:
    return math.log(1 + (units - holders + 0.5) / (holders + 0.5))


def standing(context_relevance: float, confidence: int) -> float:
    """What a text score is multiplied by: 1 for a new unit whose context does not match."""
    return (1 + context_relevance) * math.sqrt(0.5 + confidence / 100)
