"""Proposals. A retried or repeated one is answered with the unit that the node already has."""

from collections import Counter
from typing import NamedTuple

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.presentation import present_to_author
from cqnode.node.node import Node
from cqnode.node.search.index import Index
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict, CqnodeError, Invalid, Unavailable
from cqnode.schema.fields import new_unit_id
from cqnode.schema.lessons import Proposal, Tier
from cqnode.schema.replies import KnowledgeUnit
from cqnode.schema.times import DAY_MS
from cqnode.sync.audience import Audience
from cqnode.sync.outbox import Verdict
from cqnode.sync.state import Status
from cqnode.sync.tally import Tally

REJECTION_MEMORY_MS = 30 * DAY_MS


class _Submission(NamedTuple):
    proposal: Proposal
    fingerprint: str
    author: str
    unit_id: str | None
    pending: Index | None  # For counting the author's pending units. The operator has no cap.


class RetractedCopy(Invalid):
    def __init__(self) -> None:
        super().__init__(
            "This lesson was retracted, so it cannot be proposed again as it is. Correct it first"
        )


def new_proposal(
    ledger: Ledger, unit_id: str | None, proposal: Proposal, fingerprint: str, author: str
) -> Unit:
    unit = Unit(
        unit_id or new_unit_id(),
        ledger.trust.us,
        Status.PENDING,
        Tier.PRIVATE,
        ledger.now,
        Tally(ledger.now, ledger.now),
        author=author,
        nominated=proposal.nominate,
    )
    unit.set_text(proposal, proposal.extensions, fingerprint)
    ledger.put(unit)
    return unit


async def propose(
    node: Node, caller: Caller, proposal: Proposal, unit_id: str | None = None
) -> KnowledgeUnit:
    """`unit_id` is the proposer's idempotency key, and becomes the unit's id."""
    unit = await submit(node, caller, proposal, unit_id)
    return await present_to_author(node, unit, caller.audience, caller.name)


async def submit(node: Node, caller: Caller, proposal: Proposal, unit_id: str | None = None) -> Unit:
    caller.require(Role.MEMBER)
    refuse_secrets(proposal.model_dump())
    index = await node.catalog.index() if caller.scope else None
    submission = _Submission(proposal, proposal.fingerprint(), caller.name, unit_id, index)
    return await node.change_together(_take_all, submission)


def verdict_on(unit: Unit | None, caller: Caller) -> Verdict:
    """Only its author learns of a unit that is not served."""
    if unit and unit.tier is not Tier.LOCAL:
        if unit.tally_for(caller.audience):
            return Verdict(state="approved")
        if unit.author == caller.name and unit.status is not Status.ABSENT:
            return Verdict.model_validate({"state": unit.status.value, "reason": unit.reason or ""})
    return Verdict(state="unknown")


def exact_copies(proposal: Proposal, copies: list[Unit]) -> list[Unit]:
    """Those of the units with its fingerprint that it would add nothing to."""
    extensions = proposal.extensions
    return [
        unit for unit in copies if unit.body and (not extensions or unit.text()["extensions"] == extensions)
    ]


async def _take_all(ledger: Ledger, submissions: list[_Submission]) -> list[Unit | Exception]:
    named = await ledger.units(one.unit_id for one in submissions if one.unit_id)
    copies = await ledger.copies(one.fingerprint for one in submissions)
    added: Counter[str] = Counter()
    results: list[Unit | Exception] = []
    for one in submissions:
        try:
            unit = _retried(one, named) or _existing(ledger, one, copies[one.fingerprint])
            if unit is None:
                unit = _enter(ledger, one, copies[one.fingerprint], added[one.author])
                named[unit.id] = unit
                copies[one.fingerprint].append(unit)
                added[one.author] += 1
            results.append(unit)
        except CqnodeError as error:
            results.append(error)
    return results


def _retried(submission: _Submission, named: dict[str, Unit]) -> Unit | None:
    unit = named.get(submission.unit_id or "")
    if unit is None:
        return None
    is_authors = unit.author == submission.author
    if unit.status is Status.RETRACTED and (is_authors or unit.fingerprint == submission.fingerprint):
        raise RetractedCopy()
    if is_authors and unit.is_reviewable():
        return unit
    if unit.fingerprint == submission.fingerprint and unit.tally_for(Audience.ORGANISATION):
        return unit
    raise Conflict("That idempotency key belongs to another proposal. Use a new unit id")


def _existing(ledger: Ledger, submission: _Submission, copies: list[Unit]) -> Unit | None:
    exact = exact_copies(submission.proposal, copies)
    for unit in exact:
        if unit.tally_for(Audience.ORGANISATION):
            return unit
    if any(unit.status is Status.RETRACTED for unit in copies):
        raise RetractedCopy()
    for unit in exact:
        if unit.author == submission.author and (
            unit.status is Status.PENDING or _lately_rejected(ledger, unit)
        ):
            return unit
    return None


def _lately_rejected(ledger: Ledger, unit: Unit) -> bool:
    return unit.status is Status.REJECTED and (unit.reviewed_at or 0) > ledger.now - REJECTION_MEMORY_MS


def _enter(ledger: Ledger, submission: _Submission, copies: list[Unit], just_added: int) -> Unit:
    proposal, fingerprint, author, unit_id, index = submission
    cap = ledger.settings.max_pending_per_account
    if index and len(index.having("waiting", author)) + just_added >= cap:
        raise Unavailable(f"{author} has {cap} proposals waiting for review. Try again once some are decided")
    unit = new_proposal(ledger, unit_id, proposal, fingerprint, author)
    # Another account's rejected unit is not this one's to see, so the copy takes over its verdict.
    if rejected := next((copy for copy in copies if _lately_rejected(ledger, copy)), None):
        unit.status, unit.reason = Status.REJECTED, "The same lesson was rejected recently"
        unit.reviewed_by, unit.reviewed_at = rejected.reviewed_by, rejected.reviewed_at
    return unit
