"""The queues, one unit at a time or as a list."""

from typing import Any, Literal

from aiohttp import web

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.console.forms import Offset
from cqnode.node.console.routing import Pages
from cqnode.node.console.visit import Visit, link
from cqnode.node.knowledge import browsing
from cqnode.node.knowledge.browsing import ListedPage, UnitFilter
from cqnode.node.node import Node
from cqnode.schema.fields import Model

pages = Pages()

UNITS_PER_LIST = 50
_TABS: dict[str, dict[str, Any]] = {
    "proposed": {"status": "pending", "origin": "ours"},
    "partners": {"status": "pending", "origin": "partners"},
    "flagged": {"status": "approved", "only": "flagged"},
    "stale": {"status": "approved", "only": "stale"},
}


class Place(Model):
    tab: Literal["proposed", "partners", "flagged", "stale"] = "proposed"
    offset: Offset = 0


async def _queue(node: Node, caller: Caller, tab: str, limit: int, offset: int = 0) -> ListedPage:
    wanted = UnitFilter(**_TABS[tab], limit=limit, offset=offset)
    return await browsing.browse(node, caller, wanted, oldest_first=True)


async def _queues(node: Node, caller: Caller, place: Place, limit: int) -> tuple[ListedPage, dict[str, int]]:
    """The page at `place`, which past the end is the first, and the length of each queue."""
    counts = {tab: (await _queue(node, caller, tab, 1))["total"] for tab in _TABS}
    offset = place.offset if place.offset < counts[place.tab] else 0
    return await _queue(node, caller, place.tab, limit, offset), counts


@pages.get("/review", Role.REVIEWER)
async def one_at_a_time(visit: Visit, node: Node, caller: Caller, query: Place) -> web.Response:
    page, counts = await _queues(node, caller, query, 1)
    ids = [item["knowledge_unit"]["id"] for item in page["items"]]
    return await visit.show(
        "review.html",
        tab=query.tab,
        counts=counts,
        page=page,
        dossier=await browsing.get_dossier(node, caller, ids[0]) if ids else None,
        next=link("/review", tab=query.tab, offset=page["offset"]),
    )


@pages.get("/review/list", Role.REVIEWER)
async def many_at_once(visit: Visit, node: Node, caller: Caller, query: Place) -> web.Response:
    page, counts = await _queues(node, caller, query, UNITS_PER_LIST)
    return await visit.show(
        "review_list.html",
        tab=query.tab,
        counts=counts,
        page=page,
        next=link("/review/list", tab=query.tab, offset=page["offset"]),
    )
