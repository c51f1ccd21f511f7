"""Searching all that the node holds, and one unit's page."""

import contextlib

from aiohttp import web

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit
from cqnode.node.knowledge import browsing
from cqnode.node.knowledge.browsing import Item, UnitFilter
from cqnode.node.knowledge.provenance import provenance
from cqnode.node.node import Node
from cqnode.schema.errors import NotFound
from cqnode.schema.fields import is_unit_id

pages = Pages()

_UNITS_PER_PAGE = 25
_MAX_SUCCESSORS = 20


@pages.get("/knowledge", Role.REVIEWER)
async def search(visit: Visit, node: Node, caller: Caller, query: UnitFilter) -> web.Response:
    if is_unit_id(unit_id := query.text.strip()):
        return visit.go(f"/knowledge/{unit_id}")
    page = await browsing.browse(node, caller, query.model_copy(update={"limit": _UNITS_PER_PAGE}))
    filters = query.model_dump(mode="json", exclude={"limit", "offset"}, exclude_defaults=True)
    trust = node.identity.trust
    partners = {org: trust.name_of(org) for org in trust.rulings}
    return await visit.show("knowledge.html", page=page, filters=filters, partners=partners)


async def _successors(node: Node, caller: Caller, item: Item) -> list[Item]:
    chain: list[Item] = []
    while len(chain) < _MAX_SUCCESSORS and (successor := item["knowledge_unit"].get("superseded_by")):
        item = await browsing.get_item(node, caller, successor)
        chain.append(item)
    return chain


@pages.get("/knowledge/{unit_id}", Role.REVIEWER)
async def unit_page(visit: Visit, node: Node, caller: Caller, unit_id: str) -> web.Response:
    dossier = await browsing.get_dossier(node, caller, unit_id)
    signed = None
    with contextlib.suppress(NotFound):  # Nobody has signed a proposal.
        signed = await provenance(node, caller, unit_id)
    successors = await _successors(node, caller, dossier)
    return await visit.show("unit.html", dossier=dossier, provenance=signed, successors=successors)
