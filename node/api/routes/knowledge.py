"""What agents call."""

from typing import Annotated

from pydantic import Field

from cqnode.node.accounts.caller import Caller
from cqnode.node.api.routing import KEY, READ, Routes
from cqnode.node.knowledge import proposing, querying, statistics, voting
from cqnode.node.knowledge.provenance import Provenance, provenance
from cqnode.node.node import Node
from cqnode.schema.fields import UnitId
from cqnode.schema.lessons import FlagRequest, Proposal, Query
from cqnode.schema.replies import KnowledgeUnit, QueryResults, Stats

RetryKey = Annotated[str, Field(pattern=r"^[\x21-\x7e]{1,128}$")]

routes = Routes()


@routes.get("/knowledge", READ, reply=QueryResults)
async def query_units(node: Node, caller: Caller, query: Query) -> bytes:
    """Find the approved units that best fit."""
    return b'{"data":[%b]}' % b",".join(await querying.query(node, caller, query))


@routes.post("/knowledge", KEY, status=201)
async def propose(
    node: Node, caller: Caller, body: Proposal, idempotency_key: UnitId | None
) -> KnowledgeUnit:
    """Propose a unit for review. The idempotency key becomes its id."""
    return await proposing.propose(node, caller, body, idempotency_key)


@routes.get("/knowledge/stats", READ)
async def knowledge_stats(node: Node, caller: Caller) -> Stats:
    """Count the approved units."""
    return await statistics.knowledge_stats(node, caller)


@routes.get("/knowledge/{unit_id}", READ)
async def get_unit(node: Node, caller: Caller, unit_id: str) -> KnowledgeUnit:
    """Get one approved unit."""
    return await querying.get_unit(node, caller, unit_id)


@routes.get("/knowledge/{unit_id}/provenance", READ)
async def get_provenance(node: Node, caller: Caller, unit_id: str) -> Provenance:
    """Say who signed a unit, how it came here, and who voted on it."""
    return await provenance(node, caller, unit_id)


@routes.post("/knowledge/{unit_id}/confirmations", KEY, status=201)
async def confirm(
    node: Node, caller: Caller, unit_id: str, idempotency_key: RetryKey | None
) -> KnowledgeUnit:
    """Confirm that a unit held."""
    return await voting.vote(node, caller, unit_id, None, idempotency_key)


@routes.post("/knowledge/{unit_id}/flags", KEY, status=201)
async def flag(
    node: Node, caller: Caller, unit_id: str, body: FlagRequest, idempotency_key: RetryKey | None
) -> KnowledgeUnit:
    """Flag a unit as stale, incorrect or a duplicate."""
    return await voting.vote(node, caller, unit_id, body, idempotency_key)
