"""Finding units by their words. Only the units in `among` count, for rarity as for results."""

from collections.abc import Collection, Mapping
from heapq import nlargest

from pyroaring import BitMap

from cqnode.node.search.bitsliced import Numbers, best_first
from cqnode.node.search.postings import Edition
from cqnode.node.search.weights import rarity
from cqnode.node.search.words import required_terms
from cqnode.sync.turns import Turn

MAX_TERMS_READ = 512
MAX_TERMS_SCORED = 40

_TOP_FACTOR = 31
_MAX_TIES = 2000


async def having_words(edition: Edition, text: str, among: BitMap) -> BitMap:
    postings = await edition.postings(sorted(required_terms(text))[:MAX_TERMS_READ])
    return among.intersection(*(one.holders for one in postings.values())) if postings else BitMap()


class Scores:
    """Each unit's BM25 score, on a scale that holds for one query."""

    def __init__(
        self, worth: Mapping[int, float], holders: Mapping[int, BitMap], among: BitMap, totals: Numbers
    ) -> None:
        self.worth = worth
        self._holders = holders
        self._matching = BitMap().union(*holders.values()) & among
        self._totals = totals

    def __getitem__(self, slot: int) -> float:
        return self._totals[slot]

    def coverage(self, slot: int, terms: Collection[int]) -> float:
        """The share of `terms` that count towards this unit's score."""
        return sum(slot in self._holders.get(term, ()) for term in terms) / max(len(terms), 1)

    def best(self, count: int) -> dict[int, float]:
        """About `count` slots, best first. Those that tie with the last are kept, up to a limit."""
        best: dict[int, float] = {}
        for tied in best_first(self._matching, self._totals.highest_bits_first()):
            best |= dict.fromkeys(tied[-_MAX_TIES:] if len(tied) > _MAX_TIES else tied, self[tied.min()])
            if len(best) >= count:
                break
        return best


def _from_both_ends(terms: list[int]) -> Collection[int]:
    half = MAX_TERMS_READ // 2
    return terms if len(terms) <= MAX_TERMS_READ else terms[:half] + terms[-half:]


async def score(edition: Edition, weights: Mapping[int, float], among: BitMap) -> Scores:
    postings = await edition.postings(_from_both_ends(list(weights)))
    worth = {
        term: weights[term] * rarity(holders, len(among))
        for term, one in postings.items()
        if (holders := among.intersection_cardinality(one.holders))
    }
    terms = nlargest(MAX_TERMS_SCORED, worth, key=worth.__getitem__)
    factors = {term: max(round(_TOP_FACTOR * worth[term] / worth[terms[0]]), 1) for term in terms}
    totals, turn = Numbers(), Turn()
    for term, factor in factors.items():
        totals.add_multiple(postings[term].levels, factor)
        await turn.yield_if_over()
    holders_of = {term: postings[term].holders for term in terms}
    return Scores({term: worth[term] for term in terms}, holders_of, among, totals)
