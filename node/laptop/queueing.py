"""Putting entries in the outbox, and what their owner may do with them.

A unit on its way to the node is a local unit that has an entry, so every search finds it meanwhile.
Nothing is sent but what an entry names.
"""

from collections.abc import Sequence
from typing import NamedTuple

from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.knowledge.local import discard, is_local, local_units, new_local, served_copies
from cqnode.node.node import Node
from cqnode.node.store.ballots import Ballot
from cqnode.node.store.outbox import Entry
from cqnode.node.store.store import Tables
from cqnode.node.store.unit import Unit
from cqnode.schema.errors import Conflict, CqnodeError, NotFound
from cqnode.schema.fields import new_row_id
from cqnode.schema.lessons import FlagRequest, Proposal, Tier
from cqnode.sync.outbox import UNDECIDED, Kind, State
from cqnode.sync.state import Status


class Address(NamedTuple):
    url: str
    recipient: str  # Empty until a node at that URL has said who it is, and whose our key is.

    def takes(self, url: str, recipient: str) -> bool:
        return url == self.url and (recipient in ("", self.recipient) or not self.recipient)


class _Submission(NamedTuple):
    proposal: Proposal
    to: Address
    replica_is_theirs: bool


async def proposals_of(tables: Tables, unit_ids: list[str]) -> dict[str, Entry]:
    """The latest proposal entry of each unit that has one."""
    return {
        entry.unit_id: entry for entry in await tables.outbox.on_units(unit_ids) if entry.kind == Kind.PROPOSE
    }


def _entry_for(ledger: Ledger, unit: Unit, to: Address) -> Entry:
    return Entry(unit.id, Kind.PROPOSE, unit.id, *to, ledger.now)


async def queue_proposal(
    node: Node, proposal: Proposal, to: Address, replica_is_theirs: bool
) -> tuple[Unit, Entry | None]:
    """There is no entry when the replica shows that the node already serves the same lesson."""
    refuse_secrets(proposal.model_dump())
    return await node.change_together(_queue_all, _Submission(proposal, to, replica_is_theirs))


async def _queue_all(
    ledger: Ledger, submissions: list[_Submission]
) -> Sequence[tuple[Unit, Entry | None] | Exception]:
    copies = await ledger.copies(one.proposal.fingerprint() for one in submissions)
    entries = await proposals_of(ledger.tables, [unit.id for some in copies.values() for unit in some])
    added: dict[str, Entry] = {}

    def queue(proposal: Proposal, to: Address, replica_is_theirs: bool) -> tuple[Unit, Entry | None]:
        alike = copies[proposal.fingerprint()]
        for unit in served_copies(proposal, alike):
            entry = entries.get(unit.id)
            if not is_local(unit) and replica_is_theirs:
                return unit, None
            if (
                entry
                and entry.state in (State.QUEUED, State.PENDING)
                and to.takes(entry.url, entry.recipient)
            ):
                return unit, entry
            if is_local(unit) and (entry is None or (entry.state == State.PARKED and entry.url == to.url)):
                unit.nominated = proposal.nominate
                ledger.put(unit)
                break
        else:
            unit = new_local(ledger, proposal)
            alike.append(unit)
        entries[unit.id] = added[unit.id] = _entry_for(ledger, unit, to)
        return unit, added[unit.id]

    results: list[tuple[Unit, Entry | None] | Exception] = []
    for submission in submissions:
        try:
            results.append(queue(*submission))
        except CqnodeError as error:
            results.append(error)
    await ledger.tables.outbox.save(list(added.values()), ledger.now)
    return results


async def queue_local(node: Node, unit_ids: list[str], to: Address) -> list[Unit]:
    """Sharing. The votes that a unit had while it was local stay here."""

    async def change(ledger: Ledger) -> list[Unit]:
        units = await local_units(ledger, unit_ids)
        earlier = await proposals_of(ledger.tables, unit_ids)
        entries = []
        for unit in units:
            entry = earlier.get(unit.id)
            if entry and not to.takes(entry.url, entry.recipient):
                raise Conflict(
                    f"{unit.id} is bound for another node. Run `cqnode outbox drop {entry.id}` first"
                )
            if entry is None or entry.state == State.PARKED:
                refuse_secrets(unit.text())
                entries.append(_entry_for(ledger, unit, to))
        await ledger.tables.outbox.save(entries, ledger.now)
        return units

    return await node.change(change)


def flag_ballot(entry: Entry, detail: str) -> Ballot:
    return Ballot(entry.unit_id, "", True, entry.created_at, entry.id, None, detail)


async def queue_vote(node: Node, unit_id: str, flag: FlagRequest | None, to: Address) -> Entry:
    if flag:
        refuse_secrets({"detail": flag.detail})

    async def change(ledger: Ledger) -> Entry:
        entry = Entry(new_row_id(), Kind.FLAG if flag else Kind.CONFIRM, unit_id, *to, ledger.now)
        if flag:
            entry = entry._replace(flag_reason=flag.reason.value, duplicate_of=flag.duplicate_of)
            await ledger.tables.ballots.add([flag_ballot(entry, flag.detail)] if flag.detail else [])
        await ledger.tables.outbox.save([entry], ledger.now)
        return entry

    return await node.change(change)


async def remove(ledger: Ledger, entries: Sequence[Entry]) -> None:
    """With them go their flags' details, and the text of a rejected proposal."""
    outbox = ledger.tables.outbox
    await outbox.remove([entry.id for entry in entries])
    if flagged := {entry.unit_id for entry in entries if entry.kind == Kind.FLAG}:
        needed = {entry.unit_id for entry in await outbox.on_units(list(flagged)) if entry.kind == Kind.FLAG}
        await ledger.tables.ballots.erase_details(list(flagged - needed))
    for unit in (await ledger.units(one.unit_id for one in entries if one.state == State.REJECTED)).values():
        if unit.tier is Tier.LOCAL and unit.status is Status.REJECTED:
            discard(ledger, unit)


async def _named(tables: Tables, ids: list[str]) -> list[Entry]:
    entries = await tables.outbox.with_ids(ids)
    for missing in sorted(set(ids) - {entry.id for entry in entries}):
        raise NotFound(f"The outbox has no entry {missing[:64]}. `cqnode outbox list` shows those it has")
    return entries


async def drop(node: Node, ids: list[str]) -> None:
    """An undecided proposal becomes a local unit again, and the votes that waited for it are dropped too."""

    async def change(ledger: Ledger) -> None:
        entries = await _named(ledger.tables, ids)
        unshared = [one.unit_id for one in entries if one.kind == Kind.PROPOSE and one.state in UNDECIDED]
        await remove(ledger, entries + await ledger.tables.outbox.on_units(unshared))

    await node.change(change)


async def retry(node: Node, ids: list[str] | None) -> list[str]:
    """Queue these parked entries again, or all of them."""

    async def change(ledger: Ledger) -> list[str]:
        outbox = ledger.tables.outbox
        entries = await outbox.in_states([State.PARKED]) if ids is None else await _named(ledger.tables, ids)
        for entry in entries:
            if entry.state not in (State.PARKED, State.QUEUED):
                raise Conflict(f"{entry.id} is {entry.state}, so there is nothing to send again")
        await outbox.save(
            [one._replace(state=State.QUEUED, reason="", attempts=0) for one in entries], ledger.now
        )
        return [entry.id for entry in entries]

    return await node.change(change)
