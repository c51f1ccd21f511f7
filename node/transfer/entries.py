"""A unit as a file holds it: a proposal, and whatever history it brings along."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from cqnode.schema.fields import NO_NUL, Model, UnitId, new_id, null_as
from cqnode.schema.lessons import FlagRequest, Proposal, Tier
from cqnode.schema.scoring import INITIAL_CONFIDENCE, hundredths
from cqnode.schema.times import LATEST_MS, to_ms
from cqnode.sync.records import MAX_FLAGS, Flag, Ref
from cqnode.sync.tally import Tally


def _representable(moment: datetime) -> datetime:
    if not 0 <= to_ms(moment) <= LATEST_MS:
        raise ValueError("must lie between 1970 and 9999")
    return moment


Moment = Annotated[datetime, AfterValidator(_representable)]


class Evidence(Model):
    confidence: Annotated[float, Field(ge=0, le=1)] = INITIAL_CONFIDENCE / 100
    confirmations: Annotated[int, Field(ge=0, le=10**9)] = 1
    first_observed: Moment | None = None
    last_confirmed: Moment | None = None


class PastFlag(FlagRequest):
    timestamp: Moment | None = None


class Entry(Proposal):
    id: UnitId | None = None
    tier: Tier | None = Field(None, description="Only `local` is heeded. A file never publishes a unit.")
    evidence: Annotated[Evidence, null_as(dict)] = Field(default_factory=Evidence)
    flags: Annotated[list[PastFlag], null_as(list)] = Field(default_factory=list)
    created_by: Annotated[str, Field(max_length=256), NO_NUL, null_as(str)] = ""
    superseded_by: UnitId | None = None

    def tally(self, us: str, now: int) -> tuple[Tally, dict[str, str]]:
        """Its evidence, and the detail of each flag by the id that the flag is given."""
        evidence = self.evidence
        observed_at = to_ms(evidence.first_observed) if evidence.first_observed else now
        flags = {new_id(): flag for flag in self.flags[-MAX_FLAGS:]}
        tally = Tally(
            observed_at,
            to_ms(evidence.last_confirmed) if evidence.last_confirmed else observed_at,
            confidence=hundredths(evidence.confidence),
            confirmations=evidence.confirmations,
            flags=tuple(
                Flag(
                    flag_id,
                    flag.reason,
                    to_ms(flag.timestamp) if flag.timestamp else now,
                    Ref(us, flag.duplicate_of) if flag.duplicate_of else None,
                )
                for flag_id, flag in flags.items()
            ),
            successor=Ref(us, self.superseded_by) if self.superseded_by else None,
        )
        return tally, {flag_id: flag.detail for flag_id, flag in flags.items() if flag.detail}
