"""The node at a glance."""

from aiohttp import web

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit
from cqnode.node.knowledge.statistics import overview
from cqnode.node.node import Node

pages = Pages()


@pages.get("/", Role.MEMBER)
async def dashboard(visit: Visit, node: Node, caller: Caller) -> web.Response:
    if not caller.has(Role.REVIEWER):
        return visit.go("/connect")
    return await visit.show("dashboard.html", stats=await overview(node, caller))
