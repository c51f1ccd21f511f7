"""Ranking for free text: words, then meaning if there is a model, then context and confidence.

Without a model, the best few are then read, for what the index does not hold. With one, that finds no more.
"""

from heapq import nlargest

from pyroaring import BitMap

from cqnode.node.search.closeness import Closeness
from cqnode.node.search.index import Index
from cqnode.node.search.meanings import Meanings
from cqnode.node.search.postings import Edition
from cqnode.node.search.ranking import context_matches
from cqnode.node.search.text import Scores, score
from cqnode.node.search.weights import query_weights, standing
from cqnode.node.search.words import terms_of
from cqnode.schema.lessons import Query
from cqnode.schema.scoring import relevance
from cqnode.sync.audience import Audience
from cqnode.sync.turns import Turn

_CANDIDATES = 200
_TEXTS_READ = 30
_WORDS_WEIGHT = 0.12
_DECISIVE_WORDS_WEIGHT = 0.5
_FEW = 5
_LEAST_COSINE = 0.25  # For a unit that shares no word with the query.


def _words_weight(query: Query, by_words: dict[int, float], scores: Scores) -> float:
    """A model makes little of an error code, so words that single out a few units count for more."""
    if not by_words:
        return 0
    best, *others = by_words
    lead = 1 - by_words[others[_FEW - 1]] / by_words[best] if len(others) >= _FEW else 1
    return (
        _WORDS_WEIGHT
        + _DECISIVE_WORDS_WEIGHT * (lead * scores.coverage(best, set(terms_of(query.text)))) ** 2
    )


def _fused(
    query: Query, by_words: dict[int, float], scores: Scores, cosines: dict[int, float]
) -> dict[int, float]:
    weight = _words_weight(query, by_words, scores)
    best_score = max(by_words.values(), default=1)
    best_cosine = max(_LEAST_COSINE, *cosines.values())
    fused = {}
    for slot in by_words.keys() | cosines.keys():
        share = scores[slot] / best_score
        cosine = cosines.get(slot, share * best_cosine)  # One that awaits its vector is judged by its words.
        if share or cosine >= _LEAST_COSINE:
            fused[slot] = max(cosine, 0) + weight * share
    return fused


def _standings(index: Index, query: Query, audience: Audience, slots: BitMap) -> dict[int, float]:
    context = context_matches(index, query)
    return {
        slot: standing(relevance(0, *[slot in part for part in context]), confidence)
        for confidence, level in index.confidence_levels(audience)
        for slot in slots & level
    }


async def rank_by_text(
    index: Index, edition: Edition, meanings: Meanings, query: Query, audience: Audience
) -> list[int]:
    among = index.having("ranked", audience).copy()
    scores = await score(edition, query_weights(index.aliases, query), among)
    fits = scores.best(_CANDIDATES)
    if cosines := await meanings.cosines(query, among, _CANDIDATES, BitMap(fits)):
        fits = _fused(query, fits, scores, cosines)
    standings = _standings(index, query, audience, BitMap(fits))

    def best(count: int) -> list[int]:
        return nlargest(count, standings, key=lambda slot: (fits[slot] * standings[slot], index.id_of(slot)))

    if not cosines and fits:
        closeness, best_score, turn = Closeness(query.text, scores.worth), max(fits.values()), Turn()
        for slot, text in (await edition.texts(best(_TEXTS_READ))).items():
            fits[slot] += best_score * closeness.of(text)
            await turn.yield_if_over()
    return best(query.limit)
