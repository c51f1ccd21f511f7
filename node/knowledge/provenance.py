"""Why a unit is here: who signed it, how it came, and who voted on it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.knowledge.presentation import brief_provenance, unit_not_found
from cqnode.node.node import Node
from cqnode.node.store.records import Held
from cqnode.schema.errors import NotFound
from cqnode.schema.lessons import Tier
from cqnode.schema.replies import BriefProvenance
from cqnode.schema.times import rfc3339
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.records import UnitRecord, Vote
from cqnode.sync.state import counted_votes

MAX_VOTES_VERIFIED = 200


class Votes(TypedDict):
    """Those that count: all of ours, and the latest of each other organisation."""

    organisation: str
    organisation_id: str
    confirmations: int
    flags: int
    latest_at: str


class Provenance(BriefProvenance):
    unit_id: str
    tier: Tier
    key: str
    signed_at: str
    verified: bool  # Whether the unit's record, its key's certificate and its latest votes verified just now.
    votes: list[Votes]
    via: NotRequired[str]
    received_at: NotRequired[str]
    other_claims: NotRequired[list[str]]
    created_by: NotRequired[str]
    reviewed_by: NotRequired[str]


def _by_organisation(node: Node, votes: Sequence[Vote]) -> list[Votes]:
    grouped = defaultdict(list)
    for vote in votes:
        grouped[vote.org].append(vote)
    return [
        Votes(
            organisation=node.identity.trust.name_of(org),
            organisation_id=org,
            confirmations=sum(not vote.flag for vote in cast),
            flags=sum(bool(vote.flag) for vote in cast),
            latest_at=rfc3339(cast[-1].time),
        )
        for org, cast in grouped.items()
    ]


def _all_verify(held: Sequence[Held]) -> bool:
    return all(one.envelope.is_signed_by(one.record.key) for one in held)


async def provenance(node: Node, caller: Caller, unit_id: str) -> Provenance:
    audience = caller.audience
    unit = await node.store.read.units.get(unit_id)
    is_reviewer = caller.has(Role.REVIEWER)
    if unit is None:
        raise unit_not_found()
    tally = unit.inside if is_reviewer and unit.is_reviewable() else unit.tally_for(audience)
    if tally is None:
        raise unit_not_found()

    stored = await node.store.read.records.on_units([unit_id])
    await node.store.catch_up()  # Their certificates may have come in the same commit.
    identity, trust = node.identity, node.identity.trust
    held = [one for one in stored if trust.vouches_for(one.record)]
    visible = [one for one in held if may_see(audience, one.record.audience)]
    claims = [one for one in visible if isinstance(one.record, UnitRecord)]
    approvals = [one for one in claims if one.record.org == unit.origin]
    if not approvals:
        raise NotFound("Knowledge unit has no provenance, since nobody has approved and signed it")
    shown = max(approvals, key=lambda one: (one.record.audience is Tier.PUBLIC, -one.record.time))

    votes = counted_votes(unit.ref, unit.text()["domains"], [one.record for one in held], trust, audience)
    latest = {id(vote) for vote in sorted(votes, key=lambda vote: vote.time)[-MAX_VOTES_VERIFIED:]}
    checked = [shown, *(one for one in held if id(one.record) in latest)]
    keys = {(one.record.org, one.record.key) for one in checked}
    checked += [identity.certificate(org, key) for org, key in keys]
    result: Provenance = {
        "unit_id": unit_id,
        "tier": unit.tier,
        **brief_provenance(node, unit, tally),  # type: ignore[typeddict-item]
        "key": shown.record.key,
        "signed_at": rfc3339(shown.record.time),
        "verified": await asyncio.to_thread(_all_verify, checked),
        "votes": _by_organisation(node, votes),
    }
    if shown.via and audience >= Audience.ORGANISATION:
        result |= {"via": shown.via, "received_at": rfc3339(shown.received_at)}
    if is_reviewer:
        result["other_claims"] = sorted({one.record.org for one in claims} - {unit.origin})
        if unit.author and unit.reviewed_by:
            result |= {"created_by": unit.author, "reviewed_by": unit.reviewed_by}
    return result
