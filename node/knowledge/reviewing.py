"""A reviewer's decisions. Each is checked inside its transaction, so of two at once exactly one wins.

    pending  --approve-->  approved (private)  --publish-->  approved (public)
    pending  --reject--->  rejected
    any of ours  --retract-->  retracted, for good

On a partner's unit, approving and rejecting are rulings: accept and block.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple, TypedDict

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.knowledge import approval
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.presentation import unit_not_found
from cqnode.node.node import Node
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict, CqnodeError
from cqnode.schema.fields import Model, Remark
from cqnode.schema.lessons import Tier
from cqnode.schema.times import rfc3339
from cqnode.sync.records import Signed, Verdict
from cqnode.sync.state import Status


class Publishing(Model):
    accept_warnings: bool = False
    as_read: SkipJsonSchema[str | None] = None  # The fingerprint of the text that the reviewer was shown.

    def require_unchanged(self, unit: Unit) -> None:
        if self.as_read not in (None, unit.fingerprint):
            raise Conflict("Someone edited this unit after you opened it. Read it again")


class Approving(Publishing):
    publish: bool = False


class Rejecting(Model):
    reason: Annotated[Remark, Field(description="Shown to the author.")] = ""


class AlreadyDecided(Conflict):
    def __init__(self, unit: Unit) -> None:
        super().__init__(f"Knowledge unit already {unit.status}")
        self.status = unit.status
        self.reviewer = unit.reviewed_by


class Decision(TypedDict):
    unit_id: str
    status: Status
    reviewed_by: str
    reviewed_at: str


# Checks that it may be taken, raising if not, and only then changes the unit and gives the records for it.
type Step = Callable[[Ledger, Unit], Awaitable[list[Signed]]]


class _Decide(NamedTuple):
    reviewer: str
    action: str
    unit_id: str
    step: Step


async def decide(node: Node, caller: Caller, action: str, unit_id: str, step: Step) -> Decision:
    caller.require(Role.REVIEWER)
    return await node.change_together(_decide_all, _Decide(caller.name, action, unit_id, step))


async def _decide_all(ledger: Ledger, decisions: list[_Decide]) -> list[Decision | Exception]:
    await ledger.units(decision.unit_id for decision in decisions)
    results: list[Decision | Exception] = []
    records: list[Signed] = []
    touched: set[str] = set()
    for reviewer, action, unit_id, step in decisions:
        if unit_id in touched:  # A second decision on a unit must see all that the first one did.
            await ledger.add(records)
            records, touched = [], set()
        touched.add(unit_id)
        unit = (await ledger.units([unit_id])).get(unit_id)
        try:
            if unit is None or not (unit.is_reviewable() or unit.status is Status.RETRACTED):
                raise unit_not_found()
            records += await step(ledger, unit)
        except CqnodeError as error:
            results.append(error)
        else:
            ledger.note(reviewer, action, unit_id)
            at = rfc3339(ledger.now)
            results.append(
                Decision(unit_id=unit_id, status=unit.status, reviewed_by=reviewer, reviewed_at=at)
            )
    await ledger.add(records)
    return results


def require_status(unit: Unit, status: Status) -> None:
    if unit.status is Status.PENDING and status is Status.APPROVED:
        raise Conflict("Knowledge unit is still pending. Approve it first")
    if unit.status is not status:
        raise AlreadyDecided(unit)


def require_ours(ledger: Ledger, unit: Unit) -> None:
    if unit.origin != ledger.trust.us:
        origin = ledger.trust.name_of(unit.origin)
        raise Conflict(f"Knowledge unit belongs to {origin}, and only they can change it. You can block it")


async def _publication(ledger: Ledger, unit: Unit) -> list[Signed]:
    return [approval.publication(ledger, unit), *await approval.public_supersessions(ledger, [unit])]


async def approve(node: Node, caller: Caller, unit_id: str, how: Approving) -> Decision:
    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        require_status(unit, Status.PENDING)
        how.require_unchanged(unit)
        if unit.origin != ledger.trust.us:
            return await _overrule(ledger, unit, Verdict.ACCEPT, caller)
        if not how.publish:
            return approval.approve(ledger, unit, caller.name)
        approval.check_publishable(unit, how.accept_warnings)
        return [*approval.approve(ledger, unit, caller.name), *await _publication(ledger, unit)]

    return await decide(node, caller, "approved and published" if how.publish else "approved", unit_id, step)


async def reject(node: Node, caller: Caller, unit_id: str, how: Rejecting) -> Decision:
    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        require_status(unit, Status.PENDING)
        if unit.origin != ledger.trust.us:
            return await _overrule(ledger, unit, Verdict.BLOCK, caller, how.reason)
        approval.mark_decided(ledger, unit, Status.REJECTED, caller.name, how.reason or None)
        return []

    return await decide(node, caller, "rejected", unit_id, step)


async def publish(node: Node, caller: Caller, unit_id: str, how: Publishing) -> Decision:
    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        require_ours(ledger, unit)
        require_status(unit, Status.APPROVED)
        if unit.tier is Tier.PUBLIC:
            return []
        how.require_unchanged(unit)
        approval.check_publishable(unit, how.accept_warnings)
        return await _publication(ledger, unit)

    return await decide(node, caller, "published", unit_id, step)


async def retract(node: Node, caller: Caller, unit_id: str) -> Decision:
    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        require_ours(ledger, unit)
        if unit.status is Status.RETRACTED:
            return []
        retraction = approval.retraction(ledger, unit)
        approval.mark_decided(ledger, unit, Status.RETRACTED, caller.name)
        return [retraction]

    return await decide(node, caller, "retracted", unit_id, step)


async def block(node: Node, caller: Caller, unit_id: str, undo: bool = False) -> Decision:
    """Hide a partner's unit from this organisation or, with `undo`, accept it."""

    async def step(ledger: Ledger, unit: Unit) -> list[Signed]:
        if unit.origin == ledger.trust.us:
            raise Conflict("Knowledge unit is ours, so it cannot be blocked. You can retract or supersede it")
        return await _overrule(ledger, unit, Verdict.ACCEPT if undo else Verdict.BLOCK, caller)

    return await decide(node, caller, "unblocked" if undo else "blocked", unit_id, step)


async def _overrule(
    ledger: Ledger, unit: Unit, verdict: Verdict, caller: Caller, reason: str = ""
) -> list[Signed]:
    held = [one.record for one in await ledger.tables.records.on_units([unit.id])]
    accepts = verdict is Verdict.ACCEPT
    ruling = ledger.rule(verdict, unit.ref, held, fingerprint=unit.fingerprint if accepts else None)
    approval.mark_decided(
        ledger, unit, Status.APPROVED if accepts else Status.REJECTED, caller.name, reason or None
    )
    return [ruling]
