"""An agent's requests, answered from the home folder alone: a node's own, or a laptop's with no node set.

A desk serves one request, and collects the warnings that go with its answer.
"""

from typing import cast

from pydantic_core import from_json

from cqnode.node.accounts.caller import Caller
from cqnode.node.client.answers import Concern, Preview, ProposalState, Proposed, Status, Voted
from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.guardrails.warnings import warnings_for
from cqnode.node.knowledge import local, proposing, querying, statistics, voting
from cqnode.node.knowledge.presentation import present, present_to_author
from cqnode.node.knowledge.provenance import Provenance, provenance
from cqnode.node.knowledge.similarity import near_duplicates
from cqnode.node.node import Node
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Invalid
from cqnode.schema.lessons import FlagRequest, Proposal, Query, Tier
from cqnode.schema.replies import KnowledgeUnit
from cqnode.sync.audience import may_see


class Desk:
    """A node's. Laptops' desks build on it."""

    def __init__(self, node: Node, caller: Caller) -> None:
        self.node = node
        self.caller = caller
        self.remarks: list[str] = []

    async def warnings(self, with_news: bool) -> list[str]:
        return self.remarks

    async def query(self, asked: Query) -> list[KnowledgeUnit]:
        return [from_json(body) for body in await querying.query(self.node, self.caller, asked)]

    async def get(self, unit_id: str) -> KnowledgeUnit:
        return await querying.get_unit(self.node, self.caller, unit_id)

    async def provenance(self, unit_id: str) -> Provenance:
        return await provenance(self.node, self.caller, unit_id)

    async def status(self) -> Status:
        return cast(Status, await statistics.knowledge_stats(self.node, self.caller))

    async def vote(self, unit_id: str, flag: FlagRequest | None) -> Voted:
        return Voted(unit_id, await voting.vote(self.node, self.caller, unit_id, flag), queued=False)

    async def preview(self, proposal: Proposal, tier: Tier | None) -> Preview:
        stays_here = self.stays_here(tier)
        refuse_secrets(proposal.model_dump())
        copies = await self.node.store.read.units.with_fingerprints([proposal.fingerprint()])
        preview = Preview(
            tier=Tier.LOCAL if stays_here else Tier.PRIVATE,
            nominated=proposal.nominate and not stays_here,
            similar=await self.similar(proposal, stays_here, None),
            concerns=[Concern(kind=k, field=f, excerpt=e) for k, f, e in warnings_for(proposal.model_dump())],
        )
        for copy in local.served_copies(proposal, copies):
            if copy.tally_for(self.caller.audience) and local.is_local(copy) == stays_here:
                preview.setdefault("existing", copy.id)
        return preview

    async def propose(self, proposal: Proposal, tier: Tier | None) -> Proposed:
        state: ProposalState = "local"
        if stays_here := self.stays_here(tier):
            shown = await self.shown(await local.keep(self.node, proposal))
        else:
            shown, state = await self.submit(proposal)
        return Proposed(shown, state, await self.similar(proposal, stays_here, shown["id"]))

    async def local_units(self) -> list[KnowledgeUnit]:
        slots = (await self.node.catalog.index()).having("tier", Tier.LOCAL)
        return await present(
            self.node, await self.node.store.read.units.in_slots(list(slots)), self.caller.audience
        )

    async def share(self, unit_ids: list[str]) -> list[Proposed]:
        units = await local.put_up_for_review(self.node, unit_ids)
        return [Proposed(await self.shown(unit), "pending", []) for unit in units]

    def stays_here(self, tier: Tier | None) -> bool:
        if tier is Tier.LOCAL and not may_see(self.caller.audience, Tier.LOCAL):
            raise Invalid("There is no local tier over HTTP. Run `cqnode mcp` on your own machine for that")
        return tier is Tier.LOCAL

    async def submit(self, proposal: Proposal) -> tuple[KnowledgeUnit, ProposalState]:
        unit = await proposing.submit(self.node, self.caller, proposal)
        verdict = proposing.verdict_on(unit, self.caller)
        if verdict.state == "rejected":
            self.remarks.append(f"This lesson was rejected lately. {verdict.reason}".strip())
        return await self.shown(unit), "pending" if verdict.state == "unknown" else verdict.state

    async def similar(self, proposal: Proposal, stays_here: bool, own_id: str | None) -> list[KnowledgeUnit]:
        return await near_duplicates(self.node, self.caller, proposal, own_id)

    async def shown(self, unit: Unit) -> KnowledgeUnit:
        return await present_to_author(self.node, unit, self.caller.audience, self.caller.name)
