"""What the votes on a unit add up to.

Clamping makes cq's arithmetic depend on order, so every node replays votes in one order: the latest
vote of each other organisation, by organisation id; then all of ours, by time and id.
"""

from collections.abc import Container, Iterable
from typing import NamedTuple, Self

from cqnode.schema.scoring import CONFIRMATION_BOOST, FLAG_PENALTY, INITIAL_CONFIDENCE, clamp
from cqnode.sync.records import MAX_FLAGS, Baseline, Flag, Ref, Vote


class Tally(NamedTuple):
    """A unit's evidence, as one audience sees it."""

    observed_at: int
    confirmed_at: int
    approved_at: int = 0
    confidence: int = INITIAL_CONFIDENCE
    confirmations: int = 1
    confirmed_by_others: int = 0
    confirmed_by_us: bool = False
    flags: tuple[Flag, ...] = ()
    our_last_vote_at: int = 0
    successor: Ref | None = None

    @classmethod
    def starting_from(cls, baseline: Baseline, cleared: Container[str] = ()) -> Self:
        standing = tuple(flag for flag in baseline.flags if flag.id not in cleared)
        refund = FLAG_PENALTY * (len(baseline.flags) - len(standing))
        return cls(
            baseline.observed_at,
            baseline.confirmed_at,
            confidence=clamp(baseline.confidence + refund),
            confirmations=baseline.confirmations,
            flags=standing,
        )

    def as_baseline(self) -> Baseline:
        return Baseline(
            confidence=self.confidence,
            confirmations=self.confirmations,
            observed_at=self.observed_at,
            confirmed_at=self.confirmed_at,
            flags=self.flags,
        )

    def confirmed(self, time: int, ours: bool) -> Self:
        return self._replace(
            confidence=clamp(self.confidence + CONFIRMATION_BOOST),
            confirmations=self.confirmations + 1,
            confirmed_at=max(self.confirmed_at, time),
            confirmed_by_others=self.confirmed_by_others + (not ours),
            confirmed_by_us=self.confirmed_by_us or ours,
            our_last_vote_at=time if ours else self.our_last_vote_at,
        )

    def flagged(self, flag: Flag, ours: bool) -> Self:
        return self._replace(
            confidence=clamp(self.confidence - FLAG_PENALTY),
            flags=(*self.flags, flag)[-MAX_FLAGS:],
            our_last_vote_at=flag.time if ours else self.our_last_vote_at,
        )

    def counting(self, vote: Vote, ours: bool) -> Self:
        if vote.flag:
            return self.flagged(Flag(vote.id, vote.flag, vote.time, vote.duplicate_of), ours)
        return self.confirmed(vote.time, ours)


def counted(votes: Iterable[Vote], us: str, cleared: Container[str]) -> list[Vote]:
    """The votes that count, in the order in which they are replayed."""
    in_order = sorted(votes, key=lambda vote: (vote.time, vote.id, vote.flag or "", vote.duplicate_of or ()))
    theirs = {vote.org: vote for vote in in_order if vote.org != us}
    ours: dict[str, Vote] = {}
    for vote in in_order:
        if vote.org == us:
            ours.setdefault(vote.id, vote)  # One that was signed again, or sent again, is still one vote.
    replayed = [*(theirs[org] for org in sorted(theirs)), *ours.values()]
    return [vote for vote in replayed if not (vote.flag and vote.id in cleared)]
