"""Taking entries into one transaction.

Invariants:
- An entry with an id is known by it, and one without by its content. What is here keeps its evidence.
- A unit only moves forward: from pending to approved or rejected, and from private to public.
- A local entry changes nothing that could leave the machine.
"""

from collections import Counter
from collections.abc import Sequence

from cqnode.node.knowledge import approval
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.proposing import new_proposal
from cqnode.node.knowledge.reviewing import Approving
from cqnode.node.store.ballots import Ballot
from cqnode.node.store.unit import Unit
from cqnode.node.transfer.entries import Entry, Review
from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.schema.errors import Invalid
from cqnode.schema.lessons import Tier
from cqnode.sync.records import Ref, Signed
from cqnode.sync.state import Status

type Placed = tuple[str, Entry | Invalid]  # An entry or what is wrong with it, after its place in the source.


class Importing(Approving):
    approve: bool = False
    keep_approvals: bool = False  # A rejection is always kept. Not every source may vouch for its own units.


class Intake:
    def __init__(self, ledger: Ledger, importer: str, how: Importing) -> None:
        self._ledger = ledger
        self._importer = importer
        self._how = how
        self._named: dict[str, Unit] = {}
        self._copies: dict[str, list[Unit]] = {}
        self._ballots: list[Ballot] = []
        self._records: list[Signed] = []
        self.done: Counter[str] = Counter()  # How many units it imported, approved and published.
        self._published: list[Unit] = []

    async def take(self, placed: Sequence[Placed]) -> list[Outcome]:
        entries = [entry for _, entry in placed if isinstance(entry, Entry)]
        fingerprints = {id(entry): entry.fingerprint() for entry in entries}
        self._named = await self._ledger.units(one for entry in entries for one in entry.named_ids())
        self._copies = await self._ledger.copies(fingerprints.values())
        outcomes = [
            self._take(place, entry, fingerprints[id(entry)])
            if isinstance(entry, Entry)
            else Outcome(place, Fate.FAILED, remark=str(entry))
            for place, entry in placed
        ]
        await self._store()
        return outcomes

    def _take(self, place: str, entry: Entry, fingerprint: str) -> Outcome:
        here = self._already_here(entry, fingerprint)
        unit = here or self._enter(entry, fingerprint)
        if not unit.body:
            return Outcome(place, Fate.RETRACTED)
        if unit.fingerprint != fingerprint:
            return Outcome(place, Fate.FAILED, remark=clash(unit.id))
        is_ours = unit.origin == self._ledger.trust.us and unit.tier is Tier.PRIVATE
        remark = self._promote(unit, entry.review) if is_ours and not entry.is_local else ""
        return Outcome(place, Fate.PRESENT if here else Fate.IMPORTED, unit, remark)

    def _already_here(self, entry: Entry, fingerprint: str) -> Unit | None:
        if entry.id in self._named:
            return self._named[entry.id]
        copies = self._copies[fingerprint]
        for copy in [] if entry.id else copies:
            is_alike = copy.body and (copy.tier is Tier.LOCAL) == entry.is_local
            if is_alike and (not entry.extensions or copy.text()["extensions"] == entry.extensions):
                return copy
        return next((copy for copy in copies if copy.status is Status.RETRACTED), None)

    def _enter(self, entry: Entry, fingerprint: str) -> Unit:
        ledger = self._ledger

        def ref(unit_id: str | None) -> Ref | None:
            if target := self._named.get(unit_id or ""):
                return target.ref if entry.is_local or target.tier is not Tier.LOCAL else None
            return Ref(ledger.trust.us, unit_id) if unit_id else None  # It may come further on.

        unit = new_proposal(ledger, entry.id, entry, fingerprint, entry.created_by or self._importer)
        unit.inside, details = entry.tally(ledger.now, ref)
        unit.created_at = min(entry.review.created_at or unit.inside.observed_at, ledger.now)
        if entry.is_local:
            unit.status, unit.tier = Status.APPROVED, Tier.LOCAL
        self._ballots += [Ballot(unit.id, "", True, 0, flag, None, text) for flag, text in details.items()]
        self._named[unit.id] = unit
        self.done["imported"] += 1
        self._copies[fingerprint].append(unit)
        return unit

    def _promote(self, unit: Unit, review: Review) -> str:
        """Gives the reason if the unit was to be published, and has to stay private."""
        how, ledger = self._how, self._ledger
        if unit.status is Status.PENDING:
            is_decided = review.status == "rejected" or (review.status == "approved" and how.keep_approvals)
            if review.status == "rejected":
                approval.mark_decided(ledger, unit, Status.REJECTED, self._importer)
            elif is_decided or how.approve or how.publish:
                self._approve(unit)
            if is_decided:
                unit.reviewed_by = review.reviewed_by or self._importer
                unit.reviewed_at = min(review.reviewed_at or ledger.now, ledger.now)
        if unit.status is Status.APPROVED and how.publish and not unit.inside.successor:
            if review.status == "rejected":
                return "Not published, because the source has it as rejected"
            try:
                approval.check_publishable(unit, how.accept_warnings)
            except approval.UnacknowledgedWarnings as warnings:
                return str(warnings)
            self._publish(unit)
        return ""

    def _approve(self, unit: Unit) -> None:
        self._records += approval.approve(self._ledger, unit, self._importer)
        self.done["approved"] += 1

    def _publish(self, unit: Unit) -> None:
        self._records.append(approval.publication(self._ledger, unit))
        self._published.append(unit)
        self.done["published"] += 1

    async def _store(self) -> None:
        ledger = self._ledger
        await ledger.tables.ballots.add(self._ballots)
        await ledger.add(self._records + await approval.public_supersessions(ledger, self._published))


def clash(unit_id: str) -> str:
    return f"{unit_id} is already here, with other content. Remove the id to add this as a new unit"
