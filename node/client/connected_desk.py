"""An agent's requests on a laptop that has a node. No failure of that node fails a request, or loses one."""

import contextlib
import dataclasses
from collections import Counter
from collections.abc import Awaitable, Callable, Set
from typing import TYPE_CHECKING

from cqnode.node.client.answers import REVIEW_KEY, Preview, ProposalState, Proposed, Status, Voted
from cqnode.node.client.laptop_desk import LaptopDesk
from cqnode.node.knowledge.presentation import unit_not_found
from cqnode.node.knowledge.proposing import RetractedCopy
from cqnode.node.knowledge.provenance import Provenance
from cqnode.node.knowledge.similarity import MAX_NEAR_DUPLICATES, closest
from cqnode.node.laptop import queueing
from cqnode.node.laptop.connection import Target
from cqnode.node.laptop.line import Line, Need, is_resting
from cqnode.node.laptop.queueing import Address
from cqnode.node.laptop.replies import read_unit
from cqnode.node.laptop.report import Reach, Report
from cqnode.node.laptop.standing import Standings
from cqnode.node.search.merging import merge
from cqnode.node.store.outbox import Entry
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Invalid, NotFound, RemoteError
from cqnode.schema.lessons import Proposal, Query, Tier
from cqnode.schema.replies import KnowledgeUnit, Stats
from cqnode.schema.times import SECOND_MS
from cqnode.sync.outbox import State, is_refusal

if TYPE_CHECKING:
    from cqnode.node.laptop.remote import Remote


FRESH_MS = 10 * SECOND_MS  # A replica younger than this is used without asking the node for news.
_BRIEFLY_SECONDS = 0.5


class ConnectedDesk(LaptopDesk):
    def __init__(self, standings: Standings, line: Line, saved: Target | None, is_followed: bool) -> None:
        super().__init__(standings)
        self._line = line
        self._saved = saved
        self._is_saved_node = saved is not None and saved.url == line.target.url
        self._is_followed = is_followed  # Whether a background task drains and pulls.
        self._has_failed = False

    async def uses_replica(self) -> bool:
        return self._is_saved_node and (await self.standing()).age_ms is not None

    async def _ask[Result](
        self, call: Callable[[Remote], Awaitable[Result]], need: Need = Need.WANTED
    ) -> Result | None:
        """None if the node is out of reach, which the line records and the warnings then report."""
        if not self._has_failed:
            with contextlib.suppress(RemoteError):
                async with self._line.calling(need) as remote:
                    return await call(remote)
            self._has_failed = True
        return None

    async def _exchange(self, need: Need, reach: Reach, first: Set[str] = frozenset()) -> Report:
        from cqnode.node.laptop.exchange import Exchange

        report = Report()
        await self._ask(
            lambda remote: Exchange(self._line, remote, report, _BRIEFLY_SECONDS).run(reach, first), need
        )
        return report

    async def _freshen(self) -> bool:
        """Bring an ageing replica up to date, if that is quick. Says whether there is one to answer from."""
        standing = await self.standing()
        is_due = not 0 <= (standing.age_ms or 0) < FRESH_MS or standing.link.failures
        if is_due and not self._is_followed and not is_resting(standing.link) and await self.uses_replica():
            await self._exchange(Need.SPARE, Reach.PULL)
        return await self.uses_replica()

    async def _remote_query(self, asked: Query) -> list[KnowledgeUnit]:
        try:
            units, unreadable = await self._ask(lambda remote: remote.query(asked)) or ([], 0)
        except (Invalid, NotFound) as error:
            hint = "" if asked.domains else " It may not search by text, so give domains too."
            self.remarks.append(f"The node refused the query ({error}), so its units are missing.{hint}")
            return []
        if unreadable:
            self.remarks.append(f"The node sent {unreadable} unit(s) that could not be read.")
        return units

    async def query(self, asked: Query) -> list[KnowledgeUnit]:
        if await self._freshen():
            return await super().query(asked)
        theirs, ours = await self._remote_query(asked), await super().query(asked)
        shows_undecided = any(REVIEW_KEY in unit.get("extensions", ()) for unit in ours)
        if shows_undecided or ((await self.standing()).counts["queued"] and not self._is_followed):
            await self._exchange(Need.WANTED, Reach.VERDICTS)
            ours = await super().query(asked)
        return merge(asked, theirs, ours, aliases=self.node.catalog.aliases)

    async def _held_or_fetched[Result](
        self, unit_id: str, held: Awaitable[Result], fetch: Callable[[Remote], Awaitable[Result]]
    ) -> Result:
        try:
            return await held
        except NotFound:
            unit = await self.node.store.read.units.get(unit_id)
            if unit and unit.tier is Tier.LOCAL:
                raise
        if found := await self._ask(fetch):
            return found
        error = (await self._line.link()).error
        raise RemoteError(f"{unit_id} is not on this machine, and the node cannot be asked: {error}")

    async def get(self, unit_id: str) -> KnowledgeUnit:
        await self._freshen()
        unit_id = await self.adopted(unit_id)
        return await self._held_or_fetched(unit_id, super().get(unit_id), lambda remote: remote.get(unit_id))

    async def provenance(self, unit_id: str) -> Provenance:
        unit_id = await self.adopted(unit_id)
        held = super().provenance(unit_id)
        return await self._held_or_fetched(unit_id, held, lambda remote: remote.provenance(unit_id))

    async def status(self) -> Status:
        await self._exchange(Need.WANTED, Reach.PULL)
        theirs = None
        if self._is_saved_node and (await self.standing()).replica:
            if not await self.uses_replica():
                self.remarks.append(
                    "The first sync is not complete, so the counts are too low. Run `cqnode sync`."
                )
        else:
            try:
                theirs = await self._ask(lambda remote: remote.stats())
            except (Invalid, NotFound) as error:
                self.remarks.append(f"The node refused to count its units ({error}), so they are missing.")
        status = await super().status()
        status["node"] = self._line.target.url
        return _summed(status, theirs) if theirs else status

    def stays_here(self, tier: Tier | None) -> bool:
        return tier is Tier.LOCAL

    async def preview(self, proposal: Proposal, tier: Tier | None) -> Preview:
        preview = await super().preview(proposal, tier)
        return preview if self.stays_here(tier) else preview | {"node": self._line.target.url}

    async def similar(self, proposal: Proposal, stays_here: bool, own_id: str | None) -> list[KnowledgeUnit]:
        units = await self.marked(await super().similar(proposal, stays_here, own_id))
        if stays_here or await self.uses_replica():
            return units
        asked = Query(domains=proposal.domains, q=proposal.insight.summary, limit=5 * MAX_NEAR_DUPLICATES)
        found = {unit["id"]: unit for unit in units + await self._remote_query(asked) if unit["id"] != own_id}
        return closest(proposal.model_dump(), found.values())

    async def address_of(self, unit: Unit | None) -> Address:
        """A unit in the replica is the saved node's business, whichever node was asked for."""
        target = (
            self._saved
            if unit and unit.body and self._saved and not self._is_saved_node
            else self._line.target
        )
        link = await self.node.store.read.links.get(target.id)
        return Address(target.url, link.recipient if link else "")

    async def submit(self, proposal: Proposal) -> tuple[KnowledgeUnit, ProposalState]:
        to = await self.address_of(None)
        unit, entry = await queueing.queue_proposal(self.node, proposal, to, await self.uses_replica())
        if entry is None:
            return await self.shown(unit), "approved"
        [proposed] = await self._deliver([unit])
        if proposed.state == "parked":
            raise Invalid(f"{self.remarks.pop()} It is parked in the outbox as {unit.id}")
        if proposed.state == "retracted":
            raise RetractedCopy()
        return proposed.unit, proposed.state

    async def share(self, unit_ids: list[str]) -> list[Proposed]:
        return await self._deliver(
            await queueing.queue_local(self.node, unit_ids, await self.address_of(None))
        )

    async def _deliver(self, units: list[Unit]) -> list[Proposed]:
        ids = [unit.id for unit in units]
        receipts = (await self._exchange(Need.WANTED, Reach.SEND, set(ids))).receipts
        tables = self.node.store.read
        entries = await queueing.proposals_of(tables, ids) | {
            one.id: one for one in await tables.outbox.with_ids(ids)
        }
        results = []
        for unit in units:
            entry, receipt = entries.get(unit.id), receipts.get(unit.id)
            state: ProposalState = State(entry.state).value if entry else "local"
            if receipt and receipt.unit:
                shown = read_unit(receipt.unit)
                state = "approved" if receipt.verdict and receipt.verdict.state == "approved" else state
            else:
                shown = await self.shown(dataclasses.replace(unit, id=entry.unit_id if entry else unit.id))
            if entry and state == "parked":
                self.remarks.append(f"The node refused {unit.id}: {entry.reason.rstrip('.')}.")
            elif entry and state == "queued":
                self.remarks.append(
                    f"{unit.id} is queued, and will be sent when the node takes it. {entry.reason}".strip()
                )
            results.append(Proposed(shown, state, []))
        return results

    async def deliver_vote(self, entry: Entry, unit: Unit | None) -> Voted:
        receipt = (await self._exchange(Need.WANTED, Reach.PULL, {entry.id})).receipts.get(entry.id)
        if receipt and receipt.unit:
            return Voted(receipt.unit["id"], read_unit(receipt.unit), queued=False)
        left = await self.node.store.read.outbox.get(entry.id)
        if receipt and left and left.state == State.PARKED and is_refusal(receipt.status):
            await queueing.drop(self.node, [entry.id])  # Its caller is told, and has lost nothing.
            raise unit_not_found() if receipt.status == 404 else Invalid(receipt.detail)
        return dataclasses.replace(await super().deliver_vote(entry, unit), queued=left is not None)


def _summed(status: Status, theirs: Stats) -> Status:
    for name in ("tier_counts", "domain_counts", "confidence_distribution"):
        counts = Counter(status[name])
        counts.update(theirs[name])
        status[name] = dict(counts)
    status["total_count"] += theirs["total_count"]
    status["recent"] = theirs["recent"] or status["recent"]
    return status
