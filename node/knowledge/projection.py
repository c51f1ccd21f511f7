"""From what the records add up to, to a unit's row. Nothing here does I/O."""

from collections.abc import Sequence, Set

from cqnode.node.store.unit import Unit
from cqnode.schema.lessons import Tier
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.records import Record, Retraction, UnitRecord, Vote
from cqnode.sync.state import Claim, Outcome, Status, retractions
from cqnode.sync.tally import Tally
from cqnode.sync.trust import Trust


def count_latest(unit: Unit, records: Sequence[Record], us: str, known: Set[str], are_new: bool) -> bool:
    """Count votes of ours that follow all the others, without replaying those. False if any does not.

    `known` has the ids of those that we already hold. A restored node may sign a vote a second time.
    """
    inside, outside = unit.inside, unit.outside
    if unit.status is not Status.APPROVED or unit.tier is Tier.LOCAL:
        return False
    counted = set()
    for vote in records:
        if not (isinstance(vote, Vote) and vote.org == us and vote.unit == unit.ref):
            return False
        if vote.time <= inside.our_last_vote_at or (vote.flag and not are_new):  # It may be cleared already.
            return False
        if vote.id in known or vote.id in counted:
            return False
        counted.add(vote.id)
        inside = inside.counting(vote, ours=True)
        if outside and may_see(Audience.PUBLIC, vote.audience):
            outside = outside.counting(vote, ours=True)
    unit.inside, unit.outside = inside, outside
    return True


def unsettled_clash(
    unit: Unit | None, outcome: Outcome | None, records: Sequence[Record], us: str
) -> Claim | None:
    """When partners' claims on an id compete and none is accepted, the one to accept: the first served."""
    if outcome is None or len(outcome.claims) < 2:
        return None
    rivals = [claim for claim in outcome.claims if claim.status is Status.APPROVED]
    if len({(claim.record.org, claim.fingerprint) for claim in rivals}) < 2:
        return None
    if rivals[0].record.org == us or rivals[0].accepted_at:
        return None
    served = unit and unit.status is Status.APPROVED and (unit.origin, unit.fingerprint)
    arrival = {id(record): place for place, record in enumerate(records)}
    as_served = [claim for claim in rivals if (claim.record.org, claim.fingerprint) == served]
    return min(as_served or rivals, key=lambda claim: arrival[id(claim.record)])


def project(
    unit_id: str, unit: Unit | None, outcome: Outcome | None, retractions: list[Retraction], us: str, now: int
) -> Unit | None:
    """The row that the records call for, or None if it needs no change. The `retractions` are ours."""
    row = unit or Unit(unit_id, us, Status.ABSENT, Tier.PRIVATE, now, Tally(now, now))
    if retractions:
        named = [retraction.fingerprint for retraction in retractions if retraction.fingerprint]
        row.fingerprint = min(named, default=row.fingerprint if row.origin == us else "")
        row.origin = us
        row.erase(Status.RETRACTED)
        return row

    served = outcome.claims[0] if outcome else None
    if row.author is not None and row.body and (served is None or served.record.org != us):
        return _without_records(row)
    if outcome is None or served is None:
        if not row.body:
            return None
        row.erase(Status.ABSENT)
        row.fingerprint = ""
        return row

    row.origin, row.status, row.tier = served.record.org, served.status, served.record.audience
    row.inside, row.outside = outcome.inside, outcome.outside
    row.contested = len({(claim.record.org, claim.fingerprint) for claim in outcome.claims}) > 1
    row.set_text(served.record.content, outcome.extensions, served.fingerprint)
    return row


def has_lost_text(unit: Unit, records: Sequence[Record], erased: Sequence[Record], trust: Trust) -> bool:
    """Whether a text that may have been flagged under this id is retracted, or void and gone."""
    if withdrawn := {retraction.unit for retraction in retractions(records, trust)}:
        voted_on = {record.unit for record in erased if isinstance(record, Vote) and record.org == trust.us}
        if withdrawn & {unit.ref, *voted_on}:
            return True
    if unit.body or any(isinstance(record, UnitRecord) for record in records):
        return False
    return any(isinstance(record, UnitRecord) for record in erased)


def _without_records(proposal: Unit) -> Unit | None:
    """A proposal made here stays as it is. If its approval was voided, it waits for review again."""
    if proposal.status is not Status.APPROVED or proposal.tier is Tier.LOCAL:
        return None
    proposal.status, proposal.tier = Status.PENDING, Tier.PRIVATE
    proposal.inside, proposal.outside = Tally(proposal.created_at, proposal.created_at), None
    proposal.reviewed_by = proposal.reviewed_at = None
    return proposal
