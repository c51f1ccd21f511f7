"""Units as callers get them. Authors and flags' details are for reviewers alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from cqnode.node.node import Node
from cqnode.node.store.unit import Unit
from cqnode.schema import replies
from cqnode.schema.errors import NotFound
from cqnode.schema.fields import MAX_EXTENSION_KEYS
from cqnode.schema.lessons import FlagReason, Tier
from cqnode.schema.replies import PROVENANCE_KEY, BriefProvenance, Evidence, KnowledgeUnit
from cqnode.schema.times import now_ms, rfc3339
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.records import Flag, Ref
from cqnode.sync.tally import Tally


def unit_not_found() -> NotFound:
    return NotFound("Knowledge unit not found")


def references(tally: Tally) -> list[Ref]:
    return [ref for ref in (tally.successor, *(flag.duplicate_of for flag in tally.flags)) if ref]


def stale_at(node: Node, tally: Tally) -> int:
    return tally.confirmed_at + node.settings.stale_after


async def present(node: Node, units: Sequence[Unit], audience: Audience) -> list[KnowledgeUnit]:
    """Those of `units` that the audience may see."""
    seen = [(unit, tally) for unit in units if (tally := unit.tally_for(audience))]
    targets = await _visible_targets(node, [tally for _, tally in seen], audience)
    return [_render(node, unit, tally, audience, targets, {}) for unit, tally in seen]


async def present_whole(node: Node, units: Sequence[Unit], audience: Audience) -> list[KnowledgeUnit]:
    """Whatever their status, and with all that this node knows of them."""
    targets = await _visible_targets(node, [unit.inside for unit in units], audience)
    flags = [flag.id for unit in units for flag in unit.inside.flags]
    details = await node.store.read.ballots.details([unit.id for unit in units], flags) if flags else {}
    shown = [_render(node, unit, unit.inside, audience, targets, details) for unit in units]
    for unit, one in zip(units, shown, strict=True):
        if unit.author:
            one["created_by"] = unit.author
    return shown


async def present_to_author(node: Node, unit: Unit, audience: Audience, name: str) -> KnowledgeUnit:
    """The answer to a proposal: the author's own unit, or an approved one that it is a copy of."""
    shown = _render(
        node, unit, unit.inside, audience, await _visible_targets(node, [unit.inside], audience), {}
    )
    if unit.author == name:
        shown["created_by"] = name
    return shown


async def _visible_targets(node: Node, tallies: Sequence[Tally], audience: Audience) -> set[Ref]:
    named = await node.store.read.units.with_ids([ref.id for tally in tallies for ref in references(tally)])
    return {unit.ref for unit in named if unit.tally_for(audience)}


def _render(
    node: Node, unit: Unit, tally: Tally, audience: Audience, targets: set[Ref], details: Mapping[str, str]
) -> KnowledgeUnit:
    text = unit.text()
    shown = KnowledgeUnit(
        id=unit.id,
        version=1,
        domains=text["domains"],
        insight=text["insight"],
        context=text["context"],
        evidence=Evidence(
            confidence=tally.confidence / 100,
            confirmations=tally.confirmations,
            first_observed=rfc3339(tally.observed_at),
            last_confirmed=rfc3339(tally.confirmed_at),
        ),
        tier=unit.tier,
        flags=[one for flag in tally.flags if (one := _flag(flag, targets, details))],
    )
    if tally.successor and tally.successor in targets:
        shown["superseded_by"] = tally.successor.id
    extensions: dict[str, Any] = text["extensions"] if may_see(audience, Tier.PRIVATE) else {}
    if tally.approved_at and len(extensions) < MAX_EXTENSION_KEYS:
        extensions[PROVENANCE_KEY] = brief_provenance(node, unit, tally)
    if extensions:
        shown["extensions"] = extensions
    return shown


def _flag(flag: Flag, targets: set[Ref], details: Mapping[str, str]) -> replies.Flag | None:
    shown = replies.Flag(reason=flag.reason, timestamp=rfc3339(flag.time))
    if flag.duplicate_of and flag.duplicate_of in targets:
        shown["duplicate_of"] = flag.duplicate_of.id
    elif flag.reason is FlagReason.DUPLICATE:
        return None  # cq's Python client refuses a whole reply that has such a flag.
    if flag.id in details:
        shown["detail"] = details[flag.id]
    return shown


def brief_provenance(node: Node, unit: Unit, tally: Tally) -> BriefProvenance:
    return BriefProvenance(
        origin=node.identity.trust.name_of(unit.origin),
        origin_id=unit.origin,
        approved_at=rfc3339(tally.approved_at),
        confirmed_by=tally.confirmed_by_others + tally.confirmed_by_us,
        disputed=bool(tally.flags),
        stale=stale_at(node, tally) <= now_ms(),
    )
