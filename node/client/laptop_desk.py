"""An agent's requests on a laptop, as far as they can be met without calling a node."""

import dataclasses

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.client.answers import REVIEW_KEY, Proposed, ReplicaStatus, Status, Voted
from cqnode.node.client.desk import Desk
from cqnode.node.knowledge.presentation import unit_not_found
from cqnode.node.laptop import queueing
from cqnode.node.laptop.queueing import Address
from cqnode.node.laptop.standing import Standings, take_news
from cqnode.node.store.outbox import Entry
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict
from cqnode.schema.fields import MAX_EXTENSION_KEYS
from cqnode.schema.lessons import FlagReason, FlagRequest, Query, Tier
from cqnode.schema.replies import KnowledgeUnit
from cqnode.schema.times import SECOND_MS, now_ms, rfc3339
from cqnode.sync.outbox import UNDECIDED, Kind, State
from cqnode.sync.records import Flag
from cqnode.sync.state import Status as UnitStatus

NO_NODE = "no remote API configured (set CQ_ADDR, use --addr, or run `cqnode connect URL`)"


class LaptopDesk(Desk):
    def __init__(self, standings: Standings) -> None:
        super().__init__(standings.node, OPERATOR)
        self.standing = standings.now

    async def uses_replica(self) -> bool:
        return False

    async def warnings(self, with_news: bool) -> list[str]:
        standing = await self.standing()
        news = await take_news(self.node) if with_news and standing.has_news else []
        return [*self.remarks, *standing.warnings(await self.uses_replica()), *news]

    async def marked(self, units: list[KnowledgeUnit]) -> list[KnowledgeUnit]:
        """Tell the author's own undecided units from those that are local for good."""
        ids = [unit["id"] for unit in units if unit["tier"] == Tier.LOCAL]
        entries = await queueing.proposals_of(self.node.store.read, ids) if ids else {}
        for unit in units:
            if (entry := entries.get(unit["id"])) and entry.state in UNDECIDED:
                unit["tier"] = Tier.PRIVATE if entry.state == State.PENDING else Tier.LOCAL
                if len(extensions := unit.setdefault("extensions", {})) < MAX_EXTENSION_KEYS:
                    extensions[REVIEW_KEY] = entry.state
        return units

    async def query(self, asked: Query) -> list[KnowledgeUnit]:
        return await self.marked(await super().query(asked))

    async def get(self, unit_id: str) -> KnowledgeUnit:
        [unit] = await self.marked([await super().get(await self.adopted(unit_id))])
        return unit

    async def local_units(self) -> list[KnowledgeUnit]:
        units = await super().local_units()
        shared = await queueing.proposals_of(self.node.store.read, [unit["id"] for unit in units])
        return [unit for unit in units if unit["id"] not in shared]

    async def shown(self, unit: Unit) -> KnowledgeUnit:
        [shown] = await self.marked([await super().shown(unit)])
        shown.pop("created_by", None)
        return shown

    async def adopted(self, unit_id: str) -> str:
        """The id by which the node knows a unit that was proposed here under `unit_id`."""
        entry = await self.node.store.read.outbox.get(unit_id)
        return entry.unit_id if entry and entry.kind == Kind.PROPOSE else unit_id

    async def status(self) -> Status:
        status, standing = await super().status(), await self.standing()
        status["recent"] = await self.marked(status["recent"])
        status["outbox"] = standing.counts
        tiers = status["tier_counts"]
        if pending := min(standing.counts["pending"], tiers.get(Tier.LOCAL, 0)):
            tiers |= {
                Tier.LOCAL: tiers[Tier.LOCAL] - pending,
                Tier.PRIVATE: tiers.get(Tier.PRIVATE, 0) + pending,
            }
            status["tier_counts"] = {tier: count for tier, count in tiers.items() if count}
        if replica := standing.replica:
            name = self.node.identity.trust.name_of(replica.id)
            status["replica"] = ReplicaStatus(organisation=name, organisation_id=replica.id)
            if standing.age_ms is not None:
                status["replica"]["synced_at"] = rfc3339(replica.synced_at)
                status["replica"]["age_seconds"] = max(standing.age_ms, 0) // SECOND_MS
        self.remarks += standing.held_back()
        return status

    def stays_here(self, tier: Tier | None) -> bool:
        if tier not in (None, Tier.LOCAL):
            self.remarks.append(
                "No node is set, so it stays on this machine. Send it later with `cqnode share`."
            )
        return True

    async def share(self, unit_ids: list[str]) -> list[Proposed]:
        raise Conflict(NO_NODE)

    async def vote(self, unit_id: str, flag: FlagRequest | None) -> Voted:
        """A vote goes where its unit is, or is going. On a local unit, it is counted here and never sent."""
        unit_id = await self.adopted(unit_id)
        unit = await self.node.store.read.units.get(unit_id)
        own = await self._proposal_of(unit_id)
        if unit and unit.tier is Tier.LOCAL and not (own and own.state in UNDECIDED):
            return await super().vote(unit_id, flag)
        to = Address(own.url, own.recipient) if own else await self.address_of(unit)
        entry = await queueing.queue_vote(self.node, unit_id, await self._without_local(flag), to)
        voted = await self.deliver_vote(entry, unit)
        if voted.queued:
            waits = own and own.state in UNDECIDED
            when = "once its unit is approved" if waits else f"when {to.url} takes it"
            self.remarks.append(f"The vote is queued, and will be sent {when}.")
        return voted

    async def address_of(self, unit: Unit | None) -> Address:
        raise unit_not_found()

    async def deliver_vote(self, entry: Entry, unit: Unit | None) -> Voted:
        """The unit is shown as it will be once the node has counted the vote."""
        if unit is None or unit.status is not UnitStatus.APPROVED:
            return Voted(entry.unit_id, None, queued=True)
        if entry.flag_reason:
            tally = unit.inside.flagged(
                Flag(entry.id, FlagReason(entry.flag_reason), now_ms(), None), ours=True
            )
        else:
            tally = unit.inside.confirmed(now_ms(), ours=True)
        return Voted(unit.id, await self.shown(dataclasses.replace(unit, inside=tally)), queued=True)

    async def _proposal_of(self, unit_id: str) -> Entry | None:
        return (await queueing.proposals_of(self.node.store.read, [unit_id])).get(unit_id)

    async def _without_local(self, flag: FlagRequest | None) -> FlagRequest | None:
        if flag is None or flag.duplicate_of is None:
            return flag
        original = await self.adopted(flag.duplicate_of)
        unit = await self.node.store.read.units.get(original)
        if unit and unit.tier is Tier.LOCAL:
            own = await self._proposal_of(unit.id)
            if own is None or own.state != State.PENDING:
                self.remarks.append(f"{unit.id} is local, so the flag is sent without naming it.")
                return flag.model_copy(update={"duplicate_of": None})
        return flag.model_copy(update={"duplicate_of": original})
