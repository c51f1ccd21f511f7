"""Whose knowledge counts: our rulings on other organisations."""

from typing import TypedDict

from pydantic import TypeAdapter, ValidationError

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.federation.founding import found
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.schema import fields
from cqnode.schema.errors import Conflict, Invalid, NotFound, explain
from cqnode.schema.fields import Model
from cqnode.schema.lessons import Tier
from cqnode.sync.keys import KeyId
from cqnode.sync.records import Ruling, Standing, Verdict
from cqnode.sync.trust import Trust


class Stance(Model):
    """With `domains`, the verdict covers units that have one of them, and `otherwise` covers the rest."""

    verdict: Standing
    domains: fields.Domains | None = None
    otherwise: Standing | None = None


class Partner(TypedDict):
    organisation: str
    organisation_id: str
    trust: Verdict
    domains: list[str]
    otherwise: Verdict | None
    units: int


def partner(trust: Trust, org: str, units: int) -> Partner:
    ruling = trust.rulings.get(org)
    return Partner(
        organisation=trust.name_of(org),
        organisation_id=org,
        trust=ruling.verdict if ruling else trust.verdict(org, ()),
        domains=(ruling and ruling.domains) or [],
        otherwise=(ruling.otherwise or Verdict.DISTRUST) if ruling and ruling.domains else None,
        units=units,
    )


async def list_partners(node: Node, caller: Caller) -> list[Partner]:
    """Every organisation that we have ruled on, whether we reach it ourselves or through a relay."""
    caller.require(Role.ADMIN)
    units, trust = await node.catalog.count_by_origin(), node.identity.trust
    return [partner(trust, org, units[org]) for org in trust.rulings]


async def rule_on(ledger: Ledger, org: str, stance: Stance) -> None:
    last = ledger.trust.rulings.get(org)
    ruling = ledger.sign(Ruling, Tier.PRIVATE, last.time if last else 0, subject=org, **dict(stance))
    await ledger.add([ruling])


async def set_trust(node: Node, caller: Caller, reference: str, stance: Stance) -> Partner:
    """`reference` is an organisation's id, or its name or that of one of its nodes."""
    caller.require(Role.ADMIN)
    await found(node)
    if stance.otherwise and not stance.domains:
        raise Invalid("`otherwise` is for units outside some domains. Name those too")

    async def rule(ledger: Ledger) -> str:
        org = await _organisation(ledger, reference)
        if org == ledger.trust.us:
            raise Conflict("That is this organisation. To stop trusting one of its nodes, remove that peer")
        await rule_on(ledger, org, stance)
        ledger.note(caller.name, f"chose to {stance.verdict}", ledger.trust.name_of(org))
        return org

    org = await node.change(rule)
    return partner(node.identity.trust, org, (await node.catalog.count_by_origin())[org])


async def _organisation(ledger: Ledger, reference: str) -> str:
    if reference.startswith("did:"):
        try:
            return TypeAdapter[str](KeyId).validate_python(reference)
        except ValidationError as error:
            raise Invalid(f"That is not an organisation's id: {explain(error)}") from None
    peers = await ledger.tables.peers.all()
    names = [(peer.org, name) for peer in peers for name in (peer.name, peer.id)]
    names += ledger.trust.names.items()
    match sorted({org for org, name in names if name.casefold() == reference.casefold()}):
        case [org]:
            return org
        case []:
            raise NotFound(
                f"No organisation is known here as {reference}. Give its id, which starts did:key:"
            )
        case several:
            raise Conflict(f"Several organisations go by {reference}. Give one's id: {', '.join(several)}")
