"""A dry run: the decisions of an import, taken on the tables as they stand, with nothing signed or stored."""

from collections.abc import Sequence
from hashlib import blake2b

from pydantic_core import to_json

from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.store.scratch import Scratch
from cqnode.node.store.unit import Unit
from cqnode.node.transfer.entries import Entry
from cqnode.node.transfer.intake import Importing, Intake, Placed, clash
from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.schema.lessons import Tier
from cqnode.sync.state import Status


class _Unsigned(Intake):
    def _approve(self, unit: Unit) -> None:
        unit.status = Status.APPROVED

    def _publish(self, unit: Unit) -> None:
        unit.tier = Tier.PUBLIC

    async def _store(self) -> None:
        """The ledger is dropped with all that was put in it."""


class Rehearsal:
    """In `seen` it notes each unit that it would have added, to tell repeats within the source."""

    def __init__(self, node: Node, importer: str, how: Importing, seen: Scratch) -> None:
        self._node = node
        self._importer = importer
        self._how = how
        self._seen = seen

    async def take(self, placed: Sequence[Placed]) -> list[Outcome]:
        node = self._node
        ledger = Ledger(node.store.read, node.home, node.settings, node.identity)
        outcomes = await _Unsigned(ledger, self._importer, self._how).take(placed)
        return [
            self._unless_repeated(outcome, entry, outcome.unit.fingerprint)
            if outcome.unit and outcome.fate is Fate.IMPORTED and isinstance(entry, Entry)
            else outcome
            for outcome, (_, entry) in zip(outcomes, placed, strict=True)
        ]

    def _unless_repeated(self, outcome: Outcome, entry: Entry, fingerprint: str) -> Outcome:
        bare, whole = (_digest(fingerprint, entry.is_local, one) for one in ({}, entry.extensions))
        earlier = self._seen.get(entry.id or whole)
        if entry.id and earlier not in (None, fingerprint):
            return Outcome(outcome.place, Fate.FAILED, remark=clash(entry.id))
        if earlier is not None:
            return outcome._replace(fate=Fate.PRESENT)
        if entry.id:
            self._seen.put(entry.id, fingerprint)
        for content in {bare, whole}:
            self._seen.put(content)
        return outcome


def _digest(*parts: object) -> str:
    return blake2b(to_json(parts), digest_size=12).hexdigest()
