"""Exporting the organisation's approved units, in the form that importing reads."""

from collections.abc import AsyncIterator

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.knowledge.presentation import present_whole
from cqnode.node.node import Node
from cqnode.schema.lessons import Tier
from cqnode.schema.replies import PROVENANCE_KEY, KnowledgeUnit
from cqnode.sync.audience import Audience

_UNITS_PER_READ = 500


async def export_units(node: Node, caller: Caller, with_local: bool) -> AsyncIterator[list[KnowledgeUnit]]:
    """Partners' units are left out: importing one would make it ours."""
    caller.require(Role.ADMIN)
    audience = min(caller.audience, Audience.MACHINE if with_local else Audience.ORGANISATION)
    us, slot = node.identity.trust.us, 0
    while units := await node.store.read.units.after_slot(slot, _UNITS_PER_READ):
        slot = units[-1].slot
        ours = [
            unit
            for unit in units
            if unit.tally_for(audience) and (unit.origin == us or unit.tier is Tier.LOCAL)
        ]
        yield [_without_provenance(unit) for unit in await present_whole(node, ours, audience)]


def _without_provenance(unit: KnowledgeUnit) -> KnowledgeUnit:
    """It is this node's remark on the unit, and no part of it."""
    extensions = unit.pop("extensions", {})
    extensions.pop(PROVENANCE_KEY, None)
    if extensions:
        unit["extensions"] = extensions
    return unit
