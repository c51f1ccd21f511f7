"""Connecting an agent: a user's own API keys."""

from aiohttp import web

from cqnode.node.accounts import api_keys
from cqnode.node.accounts.api_keys import KeyRequest, NewKey
from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.api.addresses import base_url
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit
from cqnode.node.node import Node

pages = Pages()


async def _page(visit: Visit, made: NewKey | None) -> web.Response:
    from cqnode.node.agent.hosts.catalog import HOSTS

    node, caller = visit.node, visit.caller
    return await visit.show(
        "connect.html",
        keys=await api_keys.list_keys(node, caller, caller.name),
        made=made,
        node_url=base_url(node, visit.request),
        hosts=list(HOSTS),
    )


@pages.get("/connect", Role.MEMBER)
async def keys_page(visit: Visit) -> web.Response:
    return await _page(visit, None)


@pages.post("/connect", Role.MEMBER)
async def make_key(visit: Visit, node: Node, caller: Caller, form: KeyRequest) -> web.Response:
    return await _page(visit, await api_keys.create_key(node, caller, caller.name, form))


@pages.post("/connect/{key_id}/revoke", Role.MEMBER)
async def revoke_key(visit: Visit, node: Node, caller: Caller, key_id: str) -> web.Response:
    await api_keys.revoke_key(node, caller, key_id, caller.name)
    return visit.go("/connect", "Revoked the key. It no longer works.")
