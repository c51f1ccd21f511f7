"""What agents call."""

import asyncio

from pydantic import ValidationError

from cqnode.node.accounts.caller import Caller
from cqnode.node.api.replies import status_of
from cqnode.node.api.routing import KEY, READ, Routes
from cqnode.node.knowledge import proposing, querying, statistics, voting
from cqnode.node.knowledge.presentation import present_to_author
from cqnode.node.knowledge.provenance import Provenance, provenance
from cqnode.node.node import Node
from cqnode.schema.errors import CqnodeError, Invalid, explain
from cqnode.schema.fields import UnitId
from cqnode.schema.lessons import FlagRequest, Proposal, Query
from cqnode.schema.replies import KnowledgeUnit, QueryResults, Stats
from cqnode.sync import outbox
from cqnode.sync.outbox import Kind, Parcel, Receipt, RetryKey, Verdict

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


@routes.get(outbox.ACCOUNT_PATH, KEY)
async def key_account(caller: Caller) -> outbox.Account:
    """Say whose API key this is."""
    return outbox.Account(name=caller.name)


@routes.post(outbox.DELIVERIES_PATH, KEY, at_once=6)
async def deliver(node: Node, caller: Caller, body: outbox.Delivery) -> outbox.Receipts:
    """Take many proposals and votes at once. Each has its own outcome."""
    return outbox.Receipts(
        receipts=await asyncio.gather(*(_receipt(node, caller, one) for one in body.parcels))
    )


@routes.post(outbox.VERDICTS_PATH, KEY)
async def verdicts(node: Node, caller: Caller, body: outbox.VerdictRequest) -> outbox.Verdicts:
    """Say what became of the caller's proposals."""
    units = {unit.id: unit for unit in await node.store.read.units.with_ids(body.unit_ids)}
    return outbox.Verdicts(verdicts={id: proposing.verdict_on(units.get(id), caller) for id in body.unit_ids})


async def _receipt(node: Node, caller: Caller, parcel: Parcel) -> Receipt:
    try:
        if parcel.kind is Kind.PROPOSE:
            unit = await proposing.submit(node, caller, Proposal.model_validate(parcel.body), parcel.unit_id)
            shown = await present_to_author(node, unit, caller.audience, caller.name)
            return Receipt(
                key=parcel.key, status=201, unit=dict(shown), verdict=proposing.verdict_on(unit, caller)
            )
        flagged = FlagRequest.model_validate(parcel.body) if parcel.kind is Kind.FLAG else None
        shown = await voting.vote(node, caller, parcel.unit_id, flagged, parcel.key)
        return Receipt(key=parcel.key, status=201, unit=dict(shown))
    except ValidationError as error:
        return Receipt(key=parcel.key, status=status_of(Invalid()), detail=explain(error))
    except CqnodeError as error:
        verdict = Verdict(state="retracted") if isinstance(error, proposing.RetractedCopy) else None
        return Receipt(key=parcel.key, status=status_of(error), detail=str(error), verdict=verdict)
