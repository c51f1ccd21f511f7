"""Local units: served on this machine alone, with no review and no records."""

from collections.abc import Sequence

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.proposing import RetractedCopy, exact_copies, new_proposal
from cqnode.node.node import Node
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict, CqnodeError, NotFound
from cqnode.schema.lessons import Proposal, Tier
from cqnode.sync.outbox import UNDECIDED
from cqnode.sync.state import Status
from cqnode.sync.tally import Tally


def is_local(unit: Unit) -> bool:
    return unit.tier is Tier.LOCAL and unit.status is Status.APPROVED


async def local_units(ledger: Ledger, unit_ids: list[str]) -> list[Unit]:
    """All of them, or an error that names the first that is not a local unit."""
    units = await ledger.units(unit_ids)
    for unit_id in unit_ids:
        if unit_id not in units or units[unit_id].status is not Status.APPROVED:
            raise NotFound(f"There is no local unit {unit_id}")
        if not is_local(units[unit_id]):
            raise Conflict(f"{unit_id} is {units[unit_id].tier}, not local")
    return list(units.values())


def served_copies(proposal: Proposal, copies: list[Unit]) -> list[Unit]:
    """The units that already say the same. A retracted lesson cannot come back, in any tier."""
    served = [unit for unit in exact_copies(proposal, copies) if unit.status is Status.APPROVED]
    if not served and any(unit.status is Status.RETRACTED for unit in copies):
        raise RetractedCopy()
    return served


def new_local(ledger: Ledger, proposal: Proposal) -> Unit:
    unit = new_proposal(ledger, None, proposal, proposal.fingerprint(), OPERATOR.name)
    unit.status, unit.tier = Status.APPROVED, Tier.LOCAL
    return unit


def discard(ledger: Ledger, unit: Unit) -> None:
    """Erase a unit's text, and leave nothing that would keep a copy out."""
    unit.erase(Status.ABSENT)
    unit.fingerprint = ""
    ledger.put(unit)


async def keep(node: Node, proposal: Proposal) -> Unit:
    refuse_secrets(proposal.model_dump())
    return await node.change_together(_keep_all, proposal)


async def _keep_all(ledger: Ledger, proposals: list[Proposal]) -> Sequence[Unit | Exception]:
    copies = await ledger.copies(proposal.fingerprint() for proposal in proposals)
    results: list[Unit | Exception] = []
    for proposal in proposals:
        alike = copies[proposal.fingerprint()]
        try:
            unit = next(filter(is_local, served_copies(proposal, alike)), None) or new_local(ledger, proposal)
        except CqnodeError as error:
            results.append(error)
        else:
            alike.append(unit)
            results.append(unit)
    return results


async def put_up_for_review(node: Node, unit_ids: list[str]) -> list[Unit]:
    """Sharing, in a node's own home. The votes that a unit had while it was local are left behind."""

    async def change(ledger: Ledger) -> list[Unit]:
        units = await local_units(ledger, unit_ids)
        copies = await ledger.copies(unit.fingerprint for unit in units)
        if any(copy.status is Status.RETRACTED for alike in copies.values() for copy in alike):
            raise RetractedCopy()
        for unit in units:
            unit.origin, unit.status, unit.tier = ledger.trust.us, Status.PENDING, Tier.PRIVATE
            unit.inside = Tally(unit.inside.observed_at, ledger.now)
            ledger.put(unit)
        await ledger.tables.outbox.remove([one.id for one in await ledger.tables.outbox.on_units(unit_ids)])
        return units

    return await node.change(change)


async def forget(node: Node, unit_id: str) -> None:
    async def change(ledger: Ledger) -> None:
        [unit] = await local_units(ledger, [unit_id])
        if any(entry.state in UNDECIDED for entry in await ledger.tables.outbox.on_units([unit_id])):
            raise Conflict(
                f"Knowledge unit was shared. Take it out with `cqnode outbox drop {unit_id}` first"
            )
        discard(ledger, unit)
        await ledger.tables.ballots.erase_details([unit_id])

    await node.change(change)
