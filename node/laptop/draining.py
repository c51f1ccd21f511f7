"""Sending the outbox.

Invariants:
- An entry is sent only to its own address and, once that is known, its own organisation, node and account.
- It stays queued until its receipt is committed, so a crash at any point only repeats it, under the same key.
- No entry can hold up the others: a batch that fails is halved until the one at fault stands alone.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial

from pydantic_core import from_json, to_json

from cqnode.node.laptop.remote import Recipient, Remote
from cqnode.node.laptop.settling import apply_receipts
from cqnode.node.node import Node
from cqnode.node.store.outbox import Entry, Text
from cqnode.schema.errors import Invalid, NotFound, RemoteError
from cqnode.schema.lessons import FlagRequest
from cqnode.sync.outbox import MAX_PARCELS, Kind, Parcel, Receipt, Verdict
from cqnode.sync.state import Status

_MAX_BATCH_BYTES = 512 * 1024
_MAX_FAILURES = 10  # Past so many in one drain, the fault is not in the entries.
_ABOUT_THE_NODE = (None, 401, 408, 429, 502, 503, 504)


def _parcel(entry: Entry, unit: Text | None, detail: str) -> Parcel:
    body = {}
    if entry.kind == Kind.PROPOSE:
        if unit is None or not unit.body:
            raise ValueError("its text is gone")
        body = {name: part for name, part in from_json(unit.body).items() if part}
        body |= {"nominate": True} if unit.nominated else {}
    elif entry.kind == Kind.FLAG:
        flag = {"reason": entry.flag_reason, "detail": detail, "duplicate_of": entry.duplicate_of}
        body = FlagRequest.model_validate(flag).model_dump(mode="json", exclude_defaults=True)
    return Parcel(key=entry.id, kind=Kind(entry.kind), unit_id=entry.unit_id, body=body)


def _batches(parcels: list[Parcel]) -> Iterator[list[Parcel]]:
    if len(parcels) > 1 and len(to_json(parcels)) > _MAX_BATCH_BYTES:
        yield from _batches(parcels[: len(parcels) // 2])
        yield from _batches(parcels[len(parcels) // 2 :])
    elif parcels:
        yield parcels


class Drain:
    """One pass over some entries. The caller holds the drain's lock."""

    def __init__(self, node: Node, remote: Remote, recipient: Recipient | None, has_replica: bool) -> None:
        self._node = node
        self._remote = remote
        self._recipient = recipient
        self._has_replica = has_replica
        self._failures = 0

    async def send(self, entries: Sequence[Entry]) -> AsyncIterator[list[Receipt]]:
        """Yields receipts once they are committed."""
        step = MAX_PARCELS if self._recipient else 1
        for start in range(0, len(entries), step):
            parcels, unsendable = await self._pack([entry.id for entry in entries[start : start + step]])
            if unsendable:
                yield await self._commit(unsendable)
            for batch in _batches(parcels):
                async for receipts in self._deliver(batch):
                    yield await self._commit(receipts)

    async def _pack(self, ids: list[str]) -> tuple[list[Parcel], list[Receipt]]:
        tables = self._node.store.read
        entries = await tables.outbox.with_ids(ids)  # Afresh, since one may have been dropped by now.
        proposed = [entry.unit_id for entry in entries if entry.kind == Kind.PROPOSE]
        units = await tables.outbox.texts(proposed)
        flagged = [entry.unit_id for entry in entries if entry.kind == Kind.FLAG]
        details = await tables.ballots.details(flagged, ids) if flagged else {}
        parcels, unsendable = [], []
        for entry in entries:
            unit = units.get(entry.unit_id)
            if unit and unit.status == Status.RETRACTED:  # The feed told us before any receipt did.
                unsendable.append(Receipt(key=entry.id, status=422, verdict=Verdict(state="retracted")))
                continue
            try:
                parcels.append(_parcel(entry, unit, details.get(entry.id, "")))
            except ValueError, TypeError, AttributeError:
                unsendable.append(Receipt(key=entry.id, status=422, detail="the entry cannot be read"))
        return parcels, unsendable

    async def _deliver(self, parcels: list[Parcel]) -> AsyncIterator[list[Receipt]]:
        try:
            if self._recipient:
                receipts = await self._remote.deliver(parcels)
            else:
                receipts = [await self._remote.deliver_one(parcel) for parcel in parcels]
        except (Invalid, NotFound, RemoteError) as error:
            status = error.status if isinstance(error, RemoteError) else 422
            if status in _ABOUT_THE_NODE or self._failures >= _MAX_FAILURES:
                raise RemoteError(str(error)) if status == 422 else error from None
            if len(parcels) == 1:
                self._failures += 1
                status = 422 if isinstance(error, Invalid) else 502
                yield [Receipt(key=parcels[0].key, status=status, detail=str(error))]
                return
            for half in parcels[: len(parcels) // 2], parcels[len(parcels) // 2 :]:
                async for receipts in self._deliver(half):
                    yield receipts
        else:
            yield receipts

    async def _commit(self, receipts: list[Receipt]) -> list[Receipt]:
        await self._node.change(partial(apply_receipts, receipts, self._has_replica))
        return receipts
