"""Taking in verified records, whether from a peer's feed, a node's feed to its laptop, or a bundle."""

from collections.abc import Sequence
from typing import NamedTuple

from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.sync.admission import Gate, Interest, Verified, verify
from cqnode.sync.records import KeyRecord, Retraction, Signed, UnitRecord, label_of


class Receipt(NamedTuple):
    admitted: int
    refusals: list[str]


async def current_interest(node: Node, inside: bool) -> Interest:
    """What to ask of a source, which may be `inside` the organisation."""
    held = await node.store.read.records.counts()
    trust = node.identity.trust
    wanted = frozenset(trust.wanted())
    former = frozenset(held.keys() - wanted)
    cap = node.settings.max_records_per_partner
    return Interest(trust.us, wanted, former, inside, cap, len(trust.revoked), node.identity.can_sign)


async def verify_for(node: Node, lines: Sequence[bytes], interest: Interest) -> Verified:
    return await verify(lines, interest, node.store.read.records.known, node.verifier)


async def receive(ledger: Ledger, verified: Verified, via: str) -> Receipt:
    if not verified.records:
        return Receipt(0, verified.refusals)
    offered = await _new(ledger, verified.records)
    gate = Gate(await ledger.tables.records.counts(), ledger.settings.max_records_per_partner)
    keys = gate.keys(offered, ledger.trust)
    revocations = list(filter(_revokes, keys))
    stored = await ledger.add([signed for signed in keys if not _revokes(signed)], via)

    withdrawn = [record.unit.id for record, _ in offered if isinstance(record, Retraction)]
    held = await ledger.tables.records.on_units(withdrawn)
    units = {one.record.unit for one in held if isinstance(one.record, UnitRecord)}
    others = gate.others(offered, ledger.trust, units)
    # Together, so that a unit which was signed again is not without a record in between.
    stored += await ledger.add(revocations + others, via)
    return Receipt(stored, verified.refusals + gate.refusals)


def _revokes(signed: Signed) -> bool:
    return isinstance(signed.record, KeyRecord) and signed.record.revoked


async def _new(ledger: Ledger, records: Sequence[Signed]) -> list[Signed]:
    """Another source may have brought some of them while they were being verified."""
    distinct = {label_of(signed.envelope.payload): signed for signed in records}
    known = await ledger.tables.records.known(list(distinct))
    return [signed for label, signed in distinct.items() if label not in known]
