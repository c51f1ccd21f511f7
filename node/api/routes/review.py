"""What reviewers call."""

from typing import Literal, TypedDict

from pydantic import Field

from cqnode.node.accounts.caller import Caller
from cqnode.node.api.routing import SESSION, Routes
from cqnode.node.knowledge import browsing, reviewing, statistics
from cqnode.node.knowledge.browsing import Item, ItemPage, Paging, UnitFilter
from cqnode.node.knowledge.reviewing import Approving, Decision, Publishing, Rejecting
from cqnode.node.knowledge.statistics import Day, ReviewStats
from cqnode.node.node import Node
from cqnode.schema.fields import Model

routes = Routes()


class StatsShape(Model):
    shape: Literal["server", "schema"] = Field(
        "server", description="cq's server and its schema differ here."
    )


class Bucket(TypedDict):
    lower: float
    upper: float
    count: int


class SchemaReviewStats(TypedDict):
    counts: dict[str, int]
    domains: dict[str, int]
    confidence_distribution: list[Bucket]
    trends: list[Day]


def _in_schema_shape(stats: ReviewStats) -> SchemaReviewStats:
    bounds = {tuple(map(float, label.split("-"))): n for label, n in stats["confidence_distribution"].items()}
    return SchemaReviewStats(
        counts=stats["counts"],
        domains=stats["domains"],
        confidence_distribution=[
            Bucket(lower=lower, upper=upper, count=n) for (lower, upper), n in bounds.items()
        ],
        trends=[day | {"date": f"{day['date']}T00:00:00Z"} for day in stats["trends"]["daily"]],
    )


@routes.get("/review/queue", SESSION)
async def review_queue(node: Node, caller: Caller, query: Paging) -> ItemPage:
    """List the pending units, oldest first."""
    return await browsing.queue(node, caller, query)


@routes.get("/review/units", SESSION)
async def review_units(node: Node, caller: Caller, query: UnitFilter) -> list[Item]:
    """List units of any status, newest first."""
    return (await browsing.list_units(node, caller, query))["items"]


@routes.get("/review/stats", SESSION)
async def review_stats(node: Node, caller: Caller, query: StatsShape) -> ReviewStats | SchemaReviewStats:
    """Count units by status, and the last 30 days' decisions."""
    stats = await statistics.review_stats(node, caller)
    return _in_schema_shape(stats) if query.shape == "schema" else stats


@routes.get("/review/{unit_id}", SESSION)
async def review_item(node: Node, caller: Caller, unit_id: str) -> Item:
    """Get one unit of any status."""
    return await browsing.get_item(node, caller, unit_id)


@routes.post("/review/{unit_id}/approve", SESSION)
async def approve(node: Node, caller: Caller, unit_id: str, body: Approving) -> Decision:
    """Approve a pending unit."""
    return await reviewing.approve(node, caller, unit_id, body)


@routes.post("/review/{unit_id}/reject", SESSION)
async def reject(node: Node, caller: Caller, unit_id: str, body: Rejecting) -> Decision:
    """Reject a pending unit."""
    return await reviewing.reject(node, caller, unit_id, body)


@routes.post("/review/{unit_id}/publish", SESSION)
async def publish(node: Node, caller: Caller, unit_id: str, body: Publishing) -> Decision:
    """Make an approved unit public."""
    return await reviewing.publish(node, caller, unit_id, body)


@routes.post("/review/{unit_id}/retract", SESSION)
async def retract(node: Node, caller: Caller, unit_id: str) -> Decision:
    """Withdraw one of our units for good, from every node that syncs."""
    return await reviewing.retract(node, caller, unit_id)
