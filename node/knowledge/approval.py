"""The records by which a unit of ours is approved, published, replaced and retracted."""

from collections.abc import Sequence
from typing import Any

from cqnode.node.guardrails.warnings import warnings_for
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict
from cqnode.schema.lessons import Tier
from cqnode.sync.records import Ref, Retraction, Signed, Supersession, UnitRecord
from cqnode.sync.state import Status


class UnacknowledgedWarnings(Conflict):
    """A person must look before this unit leaves the organisation."""


def mark_decided(
    ledger: Ledger, unit: Unit, status: Status, reviewer: str, reason: str | None = None
) -> None:
    unit.status, unit.reviewed_by, unit.reviewed_at, unit.reason = status, reviewer, ledger.now, reason
    ledger.put(unit)


def approve(ledger: Ledger, unit: Unit, reviewer: str) -> list[Signed]:
    approval = ledger.sign(
        UnitRecord,
        Tier.PRIVATE,
        unit=unit.ref,
        content=ledger.content_of(unit),
        extensions=unit.text()["extensions"] or None,
        baseline=unit.inside.as_baseline(),
    )
    mark_decided(ledger, unit, Status.APPROVED, reviewer)
    if imported_successor := unit.inside.successor:
        return [approval, supersession(ledger, unit, imported_successor, successor_is_public=False)]
    return [approval]


def check_publishable(unit: Unit, accept_warnings: bool) -> None:
    if unit.inside.successor:
        raise Conflict("Knowledge unit is superseded. Publish its successor")
    if not accept_warnings:
        refuse_warnings(unit.text())


def refuse_warnings(text: dict[str, Any]) -> None:
    if warnings := warnings_for(text | {"extensions": {}}):  # Extensions are never published.
        found = ", ".join(f"{warning.kind} in {warning.field}" for warning in warnings)
        raise UnacknowledgedWarnings(
            f"Not published, because of warnings: {found}. Read it, then accept the warnings"
        )


def publication(ledger: Ledger, unit: Unit) -> Signed:
    """The content alone: no extensions, and none of the evidence gathered in private."""
    record = ledger.sign(UnitRecord, Tier.PUBLIC, unit=unit.ref, content=ledger.content_of(unit))
    unit.tier = Tier.PUBLIC
    return record


def retraction(ledger: Ledger, unit: Unit) -> Signed:
    """The fingerprint stays in the organisation. If the unit is public, the ledger also tells partners."""
    after = unit.inside.approved_at
    return ledger.sign(Retraction, Tier.PRIVATE, after, unit=unit.ref, fingerprint=unit.fingerprint or None)


def supersession(ledger: Ledger, unit: Unit, successor: Ref, successor_is_public: bool) -> Signed:
    audience = Tier.PUBLIC if unit.tier is Tier.PUBLIC and successor_is_public else Tier.PRIVATE
    return ledger.sign(Supersession, audience, unit.inside.approved_at, unit=unit.ref, successor=successor)


async def public_supersessions(ledger: Ledger, published: Sequence[Unit]) -> list[Signed]:
    """That a public unit was replaced could not be told to partners while its successor was private."""
    successors = {unit.ref for unit in published}
    held = await ledger.tables.records.naming_successors([ref.id for ref in successors]) if successors else []
    replaced = await ledger.units({one.record.unit.id for one in held if one.record.unit})
    return [
        supersession(ledger, unit, unit.inside.successor, True)
        for unit in replaced.values()
        if unit.origin == ledger.trust.us and unit.tier is Tier.PUBLIC
        if unit.inside.successor and unit.inside.successor in successors
    ]
