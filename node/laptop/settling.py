"""Applying a node's receipts and verdicts to the outbox, and to the units that its entries stand for."""

import dataclasses
from collections.abc import Mapping, Sequence

from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.local import discard, is_local
from cqnode.node.laptop.queueing import flag_ballot, proposals_of, remove
from cqnode.node.store.outbox import Entry
from cqnode.schema.lessons import Tier
from cqnode.schema.times import DAY_MS
from cqnode.sync.outbox import FINISHED, Kind, Receipt, State, Verdict, is_refusal
from cqnode.sync.state import Status

KEPT_MS = 30 * DAY_MS  # How long a finished proposal stays listed.
_MAX_REASON_LENGTH = 1000


def _storable(reason: str) -> str:
    return reason[:_MAX_REASON_LENGTH].replace("\0", " ")


async def apply_receipts(receipts: Sequence[Receipt], has_replica: bool, ledger: Ledger) -> None:
    """An entry that was dropped or settled while it was on its way is left as it now is."""
    outbox = ledger.tables.outbox
    by_key = {receipt.key: receipt for receipt in receipts}
    entries = [entry for entry in await outbox.with_ids(list(by_key)) if entry.state == State.QUEUED]
    own = await proposals_of(ledger.tables, [one.unit_id for one in entries if one.kind != Kind.PROPOSE])
    changed, counted = [], []
    for entry in entries:
        receipt = by_key[entry.id]
        verdict = receipt.verdict
        if receipt.status < 400 and entry.kind != Kind.PROPOSE:
            counted.append(entry)
        elif receipt.status < 400 and receipt.unit:
            entry = await _adopt(ledger, entry, receipt.unit["id"])
            # An approved unit stays in the results until the replica has it.
            waits = has_replica and verdict and verdict.state == "approved"
            changed.append(await _decide(ledger, entry, Verdict(state="pending") if waits else verdict))
        elif verdict and entry.kind == Kind.PROPOSE:
            changed.append(await _decide(ledger, entry, verdict))
        else:
            # A server that gives no verdicts answers 404 to a vote for as long as the unit is pending.
            was_sent = entry.unit_id in own and own[entry.unit_id].state == State.SENT
            may_be_pending = was_sent and receipt.status == 404
            state = State.PARKED if is_refusal(receipt.status) and not may_be_pending else State.QUEUED
            reason = _storable(receipt.detail)
            changed.append(entry._replace(state=state, reason=reason, attempts=entry.attempts + 1))
    await outbox.save(changed, ledger.now)
    await remove(ledger, counted)


async def apply_verdicts(verdicts: Mapping[str, Verdict], ledger: Ledger) -> list[Entry]:
    outbox = ledger.tables.outbox
    entries = [entry for entry in await outbox.on_units(list(verdicts)) if entry.state == State.PENDING]
    await ledger.units(verdicts)
    decided = [await _decide(ledger, entry, verdicts[entry.unit_id]) for entry in entries]
    await outbox.save(decided, ledger.now)
    return decided


async def remove_finished(ledger: Ledger) -> None:
    await remove(ledger, await ledger.tables.outbox.unchanged_since(ledger.now - KEPT_MS, FINISHED))


async def _decide(ledger: Ledger, entry: Entry, verdict: Verdict | None) -> Entry:
    if verdict and verdict.state == "pending":
        return entry._replace(state=State.PENDING, reason="")
    unit = (await ledger.units([entry.unit_id])).get(entry.unit_id)
    copy = unit if unit and unit.tier is Tier.LOCAL and unit.body else None  # Unless the feed replaced it.
    if verdict and verdict.state == "unknown":
        state = State.QUEUED if copy else State.SENT
    else:
        state = State(verdict.state) if verdict else State.SENT
    if copy and state in (State.APPROVED, State.SENT):
        copy.tier = Tier.PRIVATE  # From now on, requests may name it.
        discard(ledger, copy)
    elif copy and state is State.REJECTED:
        copy.status = Status.REJECTED
        ledger.put(copy)
    elif copy and state is State.RETRACTED:
        copy.erase(Status.RETRACTED)
        ledger.put(copy)
        await ledger.tables.ballots.erase_details([copy.id])
    if is_bad_news := state in (State.REJECTED, State.RETRACTED):
        await remove(ledger, await _votes_on(ledger, entry.unit_id))
    reason = _storable(verdict.reason if verdict else "")
    return entry._replace(state=state, reason=reason, unread=is_bad_news)


async def _votes_on(ledger: Ledger, unit_id: str) -> list[Entry]:
    return [entry for entry in await ledger.tables.outbox.on_units([unit_id]) if entry.kind != Kind.PROPOSE]


async def _adopt(ledger: Ledger, entry: Entry, new_id: str) -> Entry:
    """The node knows the lesson by another id. Our copy and our votes take that id."""
    if new_id == entry.unit_id:
        return entry
    units = await ledger.units([entry.unit_id, new_id])
    ours, theirs = units.get(entry.unit_id), units.get(new_id)
    if ours and is_local(ours):
        if theirs is None or theirs.status is Status.ABSENT:
            slot = theirs.slot if theirs else 0
            ledger.put(dataclasses.replace(ours, id=new_id, slot=slot, text_id=None, stored_body=b""))
        discard(ledger, ours)

    if votes := await _votes_on(ledger, entry.unit_id):
        ballots = ledger.tables.ballots
        details = await ballots.details([entry.unit_id], [vote.id for vote in votes])
        votes = [vote._replace(unit_id=new_id) for vote in votes]
        await ballots.add([flag_ballot(vote, details[vote.id]) for vote in votes if vote.id in details])
        await ballots.erase_details([entry.unit_id])
        await ledger.tables.outbox.save(votes, ledger.now)
    return entry._replace(unit_id=new_id)
