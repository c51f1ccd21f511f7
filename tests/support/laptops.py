"""Short ways to use the Python client."""

from cqnode.node.client import lesson as client_lesson
from support.lessons import lesson

TOKEN_LIKE = "ghp_" + "R7kq2ZxW9mLp4VtN8cYb3HsD6fGj1AeU5oIz"


def draft(summary=None, domains=("testing",), **more):
    """A lesson for the client. Unless given a summary, it differs from every other."""
    return client_lesson(**lesson(summary)["insight"], domains=domains, **more)


async def proposed(client, summary=None, tier=None, **more):
    return (await client.propose(draft(summary, **more), tier)).value.unit["id"]


async def found(client, *domains, **more):
    return [unit["id"] for unit in (await client.query(domains or ["testing"], **more)).value]


async def states(client):
    return {entry["id"]: entry["state"] for entry in await client.outbox()}


async def waiting_at(site):
    """The ids in the node's review queue, sorted."""
    units = await site.node.store.read.units.after_slot(0, 100_000)
    return sorted(unit.id for unit in units if unit.status == "pending")
