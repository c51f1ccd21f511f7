"""A unit as a file holds it: a proposal, and whatever history it brings along."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from cqnode.schema.fields import ONE_LINE, Model, UnitId, new_id, null_as
from cqnode.schema.lessons import FlagRequest, Proposal, Tier
from cqnode.schema.scoring import INITIAL_CONFIDENCE, hundredths
from cqnode.schema.times import LATEST_MS, to_ms
from cqnode.sync.records import MAX_FLAGS, Flag, Ref
from cqnode.sync.tally import Tally

_UNSET_TIMES = (None, "", "0001-01-01T00:00:00Z")  # The last is Go's.


def _milliseconds(given: object) -> int:
    """Only ISO 8601: other spellings, and bare numbers, can be read in more than one way."""
    try:
        time = to_ms(datetime.fromisoformat(str(given).strip().upper()))
    except ValueError:
        raise ValueError("must be a time such as 2026-03-31T14:05:00Z") from None
    if not 0 <= time <= LATEST_MS:
        raise ValueError("must lie between 1970 and 9999")
    return time


Time = Annotated[int, BeforeValidator(_milliseconds)]
Moment = Annotated[Time | None, BeforeValidator(lambda given: None if given in _UNSET_TIMES else given)]
Confidence = Annotated[float, Field(ge=0, le=1)]
Line = Annotated[str, Field(max_length=256), ONE_LINE, null_as(str)]


class Evidence(Model):
    confidence: Confidence = INITIAL_CONFIDENCE / 100
    confirmations: Annotated[int, Field(ge=0, le=10**9)] = 1
    first_observed: Moment = None
    last_confirmed: Moment = None


class PastFlag(FlagRequest):
    timestamp: Moment = None


class Review(Model):
    """What a cq server keeps beside a unit."""

    status: Literal["pending", "approved", "rejected"] = "pending"
    reviewed_by: Line = ""
    reviewed_at: Moment = None
    created_at: Moment = None


class Entry(Proposal):
    id: UnitId | None = None
    tier: Tier | None = Field(None, description="Only `local` is heeded. A file never publishes a unit.")
    evidence: Annotated[Evidence, null_as(dict)] = Evidence()
    flags: Annotated[list[PastFlag], null_as(list)] = Field(default_factory=list)
    created_by: Line = ""
    superseded_by: UnitId | None = None
    review: Annotated[Review, null_as(dict)] = Review()

    @property
    def is_local(self) -> bool:
        return self.tier is Tier.LOCAL

    def named_ids(self) -> list[str]:
        """Its own, and those of the units that it refers to."""
        return list(filter(None, [self.id, self.superseded_by, *(flag.duplicate_of for flag in self.flags)]))

    def tally(self, now: int, ref: Callable[[str | None], Ref | None]) -> tuple[Tally, dict[str, str]]:
        """Its evidence, and the detail of each flag by the id that the flag is given."""
        evidence = self.evidence
        observed_at = evidence.first_observed or self.review.created_at or evidence.last_confirmed or now
        flags = {new_id(): flag for flag in self.flags[-MAX_FLAGS:]}
        tally = Tally(
            observed_at,
            evidence.last_confirmed or observed_at,
            confidence=hundredths(evidence.confidence),
            confirmations=evidence.confirmations,
            flags=tuple(
                Flag(flag_id, flag.reason, flag.timestamp or now, ref(flag.duplicate_of))
                for flag_id, flag in flags.items()
            ),
            successor=ref(self.superseded_by),
        )
        return tally, {flag_id: flag.detail for flag_id, flag in flags.items() if flag.detail}
