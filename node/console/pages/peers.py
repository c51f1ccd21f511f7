"""Peers: how each is doing, pairing, trust and parting."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.forms import Tags
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit
from cqnode.node.federation import pairing, peers, rulings
from cqnode.node.federation.nearby import nearby_nodes
from cqnode.node.federation.pairing import Inviting, Joining
from cqnode.node.federation.rulings import Stance
from cqnode.node.node import Node
from cqnode.schema.fields import TRIMMED, Model
from cqnode.sync.pairing import Invite
from cqnode.sync.records import Standing

pages = Pages()


class Join(Joining):
    invite: str


class Trusting(Model):
    organisation: Annotated[str, TRIMMED]
    verdict: Standing
    domains: Tags = Field(default_factory=list)
    otherwise: Standing | None = None


class Parting(Model):
    keep_trust: bool = False


@pages.get("/peers", Role.ADMIN)
async def peers_page(visit: Visit, node: Node, caller: Caller) -> web.Response:
    paired = await peers.list_peers(node, caller)
    direct = {peer["organisation_id"] for peer in paired}
    others = [
        one for one in await rulings.list_partners(node, caller) if one["organisation_id"] not in direct
    ]
    return await visit.show("peers.html", peers=paired, others=others)


@pages.get("/peers/nearby", Role.ADMIN)
async def nearby(visit: Visit, node: Node, caller: Caller) -> web.Response:
    """It takes a moment, so the page asks for it once it has loaded."""
    found = [one for one in await nearby_nodes(node, caller) if one["relation"] != "this node"]
    return await visit.show("nearby.html", found=found, is_looking=node.settings.mdns)


@pages.post("/peers/invite", Role.ADMIN)
async def invite(visit: Visit, node: Node, caller: Caller, form: Inviting) -> web.Response:
    made = await pairing.invite(node, caller, form)
    sharing = pairing.sharing(made.same_org, "whoever joins")
    return await visit.show("invite.html", invite=made, sharing=sharing)


@pages.post("/peers/preview", Role.ADMIN)
async def before_joining(visit: Visit, form: Join) -> web.Response:
    given = Invite.parse(form.invite)
    sharing = pairing.sharing(given.same_org, given.url, not form.pull_only)
    return await visit.show("join.html", invite=given, sharing=sharing, how=form)


@pages.post("/peers/join", Role.ADMIN)
async def join(visit: Visit, node: Node, caller: Caller, form: Join) -> web.Response:
    joined = await pairing.join(node, caller, Invite.parse(form.invite), form)
    return visit.go("/peers", f"Paired with {joined['peer']}.")


@pages.post("/peers/trust", Role.ADMIN)
async def set_trust(visit: Visit, node: Node, caller: Caller, form: Trusting) -> web.Response:
    limits = {"domains": form.domains, "otherwise": form.otherwise} if form.domains else {}
    stance = Stance.model_validate({"verdict": form.verdict} | limits)
    ruled = await rulings.set_trust(node, caller, form.organisation, stance)
    return visit.go("/peers", f"Saved how far we trust {ruled['organisation']}.")


@pages.post("/peers/{peer_id}/remove", Role.ADMIN)
async def remove(visit: Visit, node: Node, caller: Caller, peer_id: str, form: Parting) -> web.Response:
    return visit.go("/peers", await peers.remove_peer(node, caller, peer_id, form.keep_trust))
