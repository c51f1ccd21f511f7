"""Mending the commons: clearing flags, replacing a unit, and editing one."""

from typing import Any

from cqnode.node.accounts.caller import Caller
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge import approval
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.proposing import RetractedCopy, new_proposal
from cqnode.node.knowledge.reviewing import Decision, Publishing, decide, require_ours, require_status
from cqnode.node.node import Node
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict, Invalid, NotFound
from cqnode.schema.fields import new_unit_id
from cqnode.schema.lessons import Proposal, Tier
from cqnode.sync.audience import Audience
from cqnode.sync.records import MAX_CLEARED_FLAGS, Signed, Verdict
from cqnode.sync.state import Status, counted_votes


async def clear_flags(node: Node, caller: Caller, unit_id: str) -> Decision:
    """Set aside, for this organisation, the flags that a unit has now. Later ones count again."""

    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        require_status(unit, Status.APPROVED)
        held = [one.record for one in await ledger.tables.records.on_units([unit.id])]
        live = [record for record in held if ledger.trust.vouches_for(record)]
        votes = counted_votes(unit.ref, unit.text()["domains"], live, ledger.trust, Audience.ORGANISATION)
        flags = sorted({vote.id for vote in votes if vote.flag} | {flag.id for flag in unit.inside.flags})
        return [
            ledger.rule(Verdict.CLEAR, unit.ref, held, flags=flags[start : start + MAX_CLEARED_FLAGS])
            for start in range(0, len(flags), MAX_CLEARED_FLAGS)
        ]

    return await decide(node, caller, "cleared the flags of", unit_id, step)


def _require_replaceable(ledger: Ledger, unit: Unit) -> None:
    require_ours(ledger, unit)
    require_status(unit, Status.APPROVED)
    if unit.inside.successor:
        raise Conflict(f"Knowledge unit already superseded by {unit.inside.successor.id}")


async def supersede(node: Node, caller: Caller, unit_id: str, successor_id: str) -> Decision:
    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        _require_replaceable(ledger, unit)
        successor = (await ledger.units([successor_id])).get(successor_id)
        if successor is None or not successor.tally_for(Audience.ORGANISATION):
            raise NotFound(f"The successor {successor_id} is not an approved unit")
        if successor is unit or successor.inside.successor:
            raise Conflict("The successor must be another unit, and not itself superseded")
        return [approval.supersession(ledger, unit, successor.ref, successor.tier is Tier.PUBLIC)]

    return await decide(node, caller, "superseded", unit_id, step)


async def edit(node: Node, caller: Caller, unit_id: str, changes: dict[str, Any], how: Publishing) -> str:
    """Change some of a unit's text, and give the id of the result.

    A pending unit is changed in place. Approved content never changes, so there the result is a new unit,
    in the same tier, that supersedes it.
    """
    edited_id = unit_id

    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        nonlocal edited_id
        require_ours(ledger, unit)
        if unit.status is not Status.PENDING:
            _require_replaceable(ledger, unit)
        how.require_unchanged(unit)
        proposal = await _edited(ledger, unit, changes)
        if unit.status is Status.PENDING:
            unit.set_text(proposal, proposal.extensions, proposal.fingerprint())
            ledger.put(unit)
            return []

        is_public = unit.tier is Tier.PUBLIC
        if is_public and not how.accept_warnings:
            approval.refuse_warnings(proposal.model_dump())
        edited_id = new_unit_id()
        successor = new_proposal(ledger, edited_id, proposal, proposal.fingerprint(), caller.name)
        records = approval.approve(ledger, successor, caller.name)
        records += [approval.publication(ledger, successor)] if is_public else []
        return [*records, approval.supersession(ledger, unit, successor.ref, is_public)]

    await decide(node, caller, "edited", unit_id, step)
    return edited_id


async def _edited(ledger: Ledger, unit: Unit, changes: dict[str, Any]) -> Proposal:
    """`changes` has a proposal's shape, with only the parts that change."""
    text = unit.text()
    parts = {part: text[part] | changes.get(part, {}) for part in ("insight", "context")}
    proposal = Proposal.model_validate(text | changes | parts)
    refuse_secrets(proposal.model_dump())
    fingerprint = proposal.fingerprint()
    if (fingerprint, proposal.extensions) == (unit.fingerprint, text["extensions"]):
        raise Invalid("That edit changes nothing")
    if any(copy.status is Status.RETRACTED for copy in (await ledger.copies([fingerprint]))[fingerprint]):
        raise RetractedCopy()
    return proposal
