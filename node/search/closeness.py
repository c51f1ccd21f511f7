"""What BM25 cannot see: how many of a query's terms a unit has, how near each other, and how early."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from cqnode.node.search.words import terms_of

_COVERAGE_WEIGHT = 0.3
_NEARNESS_WEIGHT = 0.3
_OPENING_WEIGHT = 0.2
_NEAR_TERMS = 4
_OPENING_TERMS = 20


def _share(weights: Mapping[Any, float], found: set[Any]) -> float:
    return sum(weights[key] for key in sorted(found)) / sum(weights.values()) if found else 0


class Closeness:
    def __init__(self, text: str, worth: Mapping[int, float]) -> None:
        """`worth` has what each of the query's scored terms counts for."""
        terms = terms_of(text)
        self._terms = set(terms)
        self._worth = worth
        self._pairs = {
            pair: min(worth[one], worth[other])
            for one, other in pairwise(terms)
            if one != other and one in worth and other in worth
            for pair in ((one, other), (other, one))
        }

    def of(self, unit: Mapping[str, Any]) -> float:
        """From 0 to 0.8, on the scale on which the best BM25 score is 1."""
        insight = unit["insight"]
        summary, body = terms_of(insight["summary"]), terms_of(f"{insight['detail']} {insight['action']}")
        held = self._terms.intersection([*summary, *body, *terms_of(" ".join(unit["domains"]))])
        near = set()
        for terms in (summary, body):
            for distance in range(1, _NEAR_TERMS + 1):
                near |= self._pairs.keys() & zip(terms, terms[distance:], strict=False)
        return (
            _COVERAGE_WEIGHT * len(held) / max(len(self._terms), 1)
            + _NEARNESS_WEIGHT * _share(self._pairs, near | {(other, one) for one, other in near})
            + _OPENING_WEIGHT * _share(self._worth, self._worth.keys() & body[:_OPENING_TERMS])
        )
