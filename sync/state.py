"""What a node serves under one unit id, as a pure function of the records it holds.

Invariants:
- The order of the records does not matter, and neither do repeats.
- Only records that `Trust` vouches for count.
- What outsiders see is derived from public records alone, apart from our rulings.
- A retraction outranks everything else about its (organisation, id). Ours closes the id altogether.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from cqnode.schema.lessons import Content, Tier
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.records import Record, Ref, Retraction, Ruling, Supersession, UnitRecord, Verdict, Vote
from cqnode.sync.tally import Tally, counted
from cqnode.sync.trust import Trust

MAX_CYCLE_LENGTH = 32


class Status(StrEnum):
    APPROVED = "approved"
    PENDING = "pending"
    REJECTED = "rejected"
    RETRACTED = "retracted"  # By us. The id and a fingerprint remain, to keep copies out.
    ABSENT = "absent"  # Another organisation's, and now withdrawn or not trusted.


_SERVED_FIRST = {Status.APPROVED: 0, Status.PENDING: 1, Status.REJECTED: 2}


class Claim(NamedTuple):
    """One organisation's content for the id, and how we treat it."""

    record: UnitRecord
    fingerprint: str
    status: Status
    accepted_at: int


class Outcome(NamedTuple):
    claims: list[Claim]  # The first is the one that is served.
    extensions: dict[str, Any]
    inside: Tally
    outside: Tally | None  # None unless the unit is public.


def retractions(records: Iterable[Record], trust: Trust) -> list[Retraction]:
    return [record for record in records if isinstance(record, Retraction) and trust.vouches_for(record)]


def derive(
    unit_id: str, about: Mapping[str, Sequence[Record]], trust: Trust, is_suspect: Callable[[Content], bool]
) -> Outcome | None:
    """`about` holds the records on this id and on its successors. None means that nothing is served."""
    withdrawn = {retraction.unit for retraction in retractions(about[unit_id], trust)}
    if (trust.us, unit_id) in withdrawn:
        return None
    live = [record for record in about[unit_id] if trust.vouches_for(record) and record.unit not in withdrawn]
    rulings = [record for record in live if isinstance(record, Ruling)]
    units = [record for record in live if isinstance(record, UnitRecord)]
    claims = [claim for record in units if (claim := _claim(record, rulings, trust, is_suspect))]
    if not claims:
        return None
    claims.sort(key=lambda claim: _precedence(claim, trust.us))

    served = claims[0].record
    approvals = [claim.record for claim in claims if claim.record.org == served.org]
    private = [record for record in approvals if record.audience is Tier.PRIVATE]
    first = _earliest(private) if private else served
    outside = _tally(served, live, about, trust, Audience.PUBLIC) if served.audience is Tier.PUBLIC else None
    if served.org != trust.us and outside and not any(record.audience is Tier.PRIVATE for record in live):
        return Outcome(claims, {}, outside, outside)
    inside = _tally(first, live, about, trust, Audience.ORGANISATION, served.content)
    return Outcome(claims, (private and first.extensions) or {}, inside, outside)


def _earliest(approvals: list[UnitRecord]) -> UnitRecord:
    """Two offices may each have approved the unit."""
    if len(approvals) == 1:
        return approvals[0]
    return min(approvals, key=lambda record: (record.time, repr((record.extensions, record.baseline))))


def _claim(
    record: UnitRecord, rulings: Iterable[Ruling], trust: Trust, is_suspect: Callable[[Content], bool]
) -> Claim | None:
    fingerprint = record.content.fingerprint()
    if record.org == trust.us:
        return Claim(record, fingerprint, Status.APPROVED, 0)
    verdict = trust.verdict(record.org, record.content.domains)
    if verdict is Verdict.DISTRUST:
        return None
    on_this = (one for one in rulings if one.unit == record.unit and one.verdict is not Verdict.CLEAR)
    ruling = max(on_this, key=lambda ruling: ruling.precedence, default=None)
    if ruling and ruling.verdict is Verdict.BLOCK:
        return Claim(record, fingerprint, Status.REJECTED, 0)
    if ruling and ruling.fingerprint == fingerprint:
        return Claim(record, fingerprint, Status.APPROVED, ruling.time)
    waits = verdict is Verdict.REVIEW or is_suspect(record.content)
    return Claim(record, fingerprint, Status.PENDING if waits else Status.APPROVED, 0)


def _precedence(claim: Claim, us: str) -> tuple[bool, int, int, str, bool, int, str, list[list[str]]]:
    """Ours, then the one we accepted last. The rest only makes the choice the same on every node."""
    record = claim.record
    return (
        record.org != us,
        _SERVED_FIRST[claim.status],
        -claim.accepted_at,
        record.org,
        record.audience is not Tier.PUBLIC,
        record.time,
        claim.fingerprint,
        [record.content.domains, record.content.context.languages, record.content.context.frameworks],
    )


def counted_votes(
    unit: Ref, domains: Sequence[str], live: Sequence[Record], trust: Trust, audience: Audience
) -> list[Vote]:
    """The origin's votes count wherever its unit does. Others' count where we trust them for these tags."""
    votes = (
        record
        for record in live
        if isinstance(record, Vote)
        and record.unit == unit
        and may_see(audience, record.audience)
        and (record.org == unit.org or trust.verdict(record.org, domains) is Verdict.TRUST)
    )
    return counted(votes, trust.us, _cleared(unit, live))


def _cleared(unit: Ref, live: Iterable[Record]) -> set[str]:
    return {flag for r in live if isinstance(r, Ruling) and r.unit == unit for flag in r.flags or ()}


def _tally(
    approval: UnitRecord,
    live: Sequence[Record],
    about: Mapping[str, Sequence[Record]],
    trust: Trust,
    audience: Audience,
    content: Content | None = None,
) -> Tally:
    if approval.baseline and approval.audience is Tier.PRIVATE:
        tally = Tally.starting_from(approval.baseline, _cleared(approval.unit, live))
        tally = tally._replace(approved_at=approval.time)
    else:
        tally = Tally(approval.time, approval.time, approval.time)
    if all(isinstance(record, UnitRecord) for record in live):
        return tally
    for vote in counted_votes(approval.unit, (content or approval.content).domains, live, trust, audience):
        tally = tally.counting(vote, ours=vote.org == trust.us)
    return tally._replace(successor=_successor(approval.unit, about, trust, audience))


def _successor(
    unit: Ref, about: Mapping[str, Sequence[Record]], trust: Trust, audience: Audience
) -> Ref | None:
    """Among competing successors the lowest id wins. A unit on a cycle has none."""

    def after(ref: Ref) -> Ref | None:
        successors = (
            record.successor
            for record in about.get(ref.id, ())
            if isinstance(record, Supersession)
            and record.unit == ref
            and trust.vouches_for(record)
            and may_see(audience, record.audience)
        )
        return min(successors, key=lambda successor: (successor.id, successor.org), default=None)

    first = step = after(unit)
    for _ in range(MAX_CYCLE_LENGTH):
        if step is None:
            break
        if step == unit:
            return None
        step = after(step)
    return first
