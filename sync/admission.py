"""Which records from outside a node stores. Feeds and bundles go through the same checks, in this order:

1. It is a DSSE envelope of the record type, within the size limit, with one signature.
2. Its payload is a valid record.
3. We asked for its organisation. Of those we no longer trust, only keys and retractions come in.
4. It is public, or else ours and from a source inside the organisation.
5. The key that it names signed it.
6. That key is the root, for a key record; else the root certified it and has not revoked it.
7. Its organisation is within its cap, or it revokes a key or retracts a unit that we hold.

`verify` makes checks 1 to 5, which need no state. `Gate` makes the rest, inside the transaction.
Every holder stored a certificate before the records that rest on it, so every feed has them in that order.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

from cqnode.schema.errors import Invalid
from cqnode.schema.lessons import Tier
from cqnode.sync.envelope import Envelope
from cqnode.sync.records import (
    RECORD_TYPE,
    KeyRecord,
    Record,
    Ref,
    Retraction,
    Signed,
    label_of,
    read_record,
)
from cqnode.sync.trust import Trust
from cqnode.sync.turns import Turn
from cqnode.sync.verifier import Verifier

MAX_KEYS_PER_ORGANISATION = 2000
UNTRUSTED = "its organisation is not trusted: "
_LINES_PER_STEP = 250  # Between steps, the event loop serves other callers.

type Known = Callable[[list[str]], Awaitable[set[str]]]  # Which of these labels we hold.


class Interest(NamedTuple):
    """What we asked a source for."""

    us: str
    wanted: frozenset[str]
    former: frozenset[str]
    inside: bool
    cap: int
    revocations: int  # A revocation can void a retraction, on whose account we passed records over.
    signs: bool  # Until we can, we pass over records that call for a public retraction.


class Verified(NamedTuple):
    records: list[Signed]
    refusals: list[str]


async def verify(lines: Sequence[bytes], interest: Interest, known: Known, verifier: Verifier) -> Verified:
    """Records that we already hold cost no parsing and no verifying."""
    candidates: list[Signed] = []
    refusals: list[str] = []
    for start in range(0, len(lines), _LINES_PER_STEP):
        candidates += await _read(lines[start : start + _LINES_PER_STEP], interest, known, refusals)
    claims = [(envelope, record.key) for record, envelope in candidates]
    genuine = list(compress(candidates, await verifier.are_genuine(claims)))
    refusals += ["the signature does not match"] * (len(candidates) - len(genuine))
    return Verified(genuine, refusals)


async def _read(
    lines: Sequence[bytes], interest: Interest, known: Known, refusals: list[str]
) -> list[Signed]:
    envelopes, turn = {}, Turn()
    for line in lines:
        await turn.yield_if_over()
        try:
            envelope = Envelope.parse(RECORD_TYPE, line)
            envelopes[label_of(envelope.payload), envelope.signature] = envelope
        except Invalid as error:
            refusals.append(str(error))

    held = await known([label for label, _ in envelopes])
    candidates = []
    for (label, _), envelope in envelopes.items():
        await turn.yield_if_over()
        if label not in held:
            try:
                candidates.append(Signed(_asked_for(read_record(envelope.payload), interest), envelope))
            except Invalid as error:
                refusals.append(str(error))
    return candidates


def _asked_for(record: Record, interest: Interest) -> Record:
    is_owed = record.org in interest.former and isinstance(record, KeyRecord | Retraction)
    if record.org not in interest.wanted and not is_owed:
        raise Invalid(UNTRUSTED + record.org)
    if record.audience is not Tier.PUBLIC and not (interest.inside and record.org == interest.us):
        raise Invalid("it is private, and came from outside its organisation")
    return record


class Gate:
    """Checks 6 and 7. `counts` is how many records we hold of each organisation."""

    def __init__(self, counts: Counter[str], cap: int) -> None:
        self._counts = counts
        self._cap = cap
        self._revoking: set[tuple[str, str]] = set()
        self.refusals: list[str] = []

    def keys(self, offered: Iterable[Signed], trust: Trust) -> list[Signed]:
        keys = trust.key_records.copy()
        revocable = trust.certificates.keys() - trust.revoked
        admitted = []
        for signed in offered:
            if isinstance(record := signed.record, KeyRecord):
                key = record.org, record.subject
                exempt = record.org == trust.us or (record.revoked and key in revocable)
                if not exempt and keys[record.org] >= MAX_KEYS_PER_ORGANISATION:
                    self.refusals.append(f"{record.org} has over {MAX_KEYS_PER_ORGANISATION} key records")
                elif self._has_room(record, exempt):
                    keys[record.org] += 1
                    (revocable.discard if record.revoked else revocable.add)(key)
                    self._revoking |= {key} if record.revoked else set()
                    admitted.append(signed)
        return admitted

    def others(self, offered: Iterable[Signed], trust: Trust, held: Container[Ref]) -> list[Signed]:
        """`trust` has the certificates that `keys` admitted. It need not have the revocations yet."""
        admitted = []
        added = set()
        for signed in offered:
            record = signed.record
            if isinstance(record, KeyRecord):
                continue
            withdraws = isinstance(record, Retraction) and (record.unit in held or record.unit in added)
            key = record.org, record.key
            if key in trust.revoked or key in self._revoking:
                self.refusals.append(f"its key was revoked: {record.key}")
            elif not trust.vouches_for(record):
                self.refusals.append(f"its key is not certified: {record.key}")
            elif self._has_room(record, exempt=record.org == trust.us or withdraws):
                admitted.append(signed)
                if record.kind == "unit":
                    added.add(record.unit)
        return admitted

    def _has_room(self, record: Record, exempt: bool) -> bool:
        if not exempt and self._counts[record.org] >= self._cap:
            self.refusals.append(f"{record.org} has reached max_records_per_partner ({self._cap})")
            return False
        self._counts[record.org] += 1
        return True
