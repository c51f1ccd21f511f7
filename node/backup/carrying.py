"""What a restore keeps of the node that it replaces: all that was withdrawn since the backup.

Going back in time must not bring back a retracted unit, a revoked key, or anybody's lost access.
"""

from itertools import groupby
from typing import TypedDict

from pydantic_core import from_json, to_json

from cqnode.node.accounts.caller import Scope
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.store.history import Event
from cqnode.node.store.records import Held
from cqnode.node.store.store import Tables
from cqnode.sync.records import KeyRecord, Retraction, Ruling, Signed, Verdict, digest_of, label_of
from cqnode.sync.trust import Trust


class Kept(TypedDict):
    retracted_units: int
    revoked_keys: int
    revoked_credentials: int
    removed_peers: list[str]
    changed_users: list[str]


async def carry_over(ledger: Ledger, later: Tables, later_trust: Trust, made_at: int) -> Kept:
    """`ledger` is the backup's, and `later` the tables that it is about to replace."""
    revoked = later_trust.revoked - ledger.trust.revoked
    withdrawals = await _withdrawals(ledger.tables, later, revoked)
    retracted = {one.record.unit.id for one in withdrawals if isinstance(one.record, Retraction)}
    now = ledger.now
    for (via, received_at), arrivals in groupby(withdrawals, key=lambda one: (one.via, one.received_at)):
        ledger.now = received_at  # A later revocation goes by it.
        await ledger.add([Signed(one.record, one.envelope) for one in arrivals], via)
    ledger.now = now

    events = await later.history.since(made_at)
    known = set(await ledger.tables.history.since(made_at))
    await ledger.tables.history.add([event for event in events if event not in known])
    credentials, peers = await _revoke_again(ledger.tables, later)
    return Kept(
        retracted_units=len(retracted),
        revoked_keys=len(revoked),
        revoked_credentials=credentials,
        removed_peers=peers,
        changed_users=await _change_users_again(ledger.tables, later, events),
    )


def _whoever_signed(one: Held) -> str:
    return digest_of(to_json(from_json(one.envelope.payload) | {"key": None}))


async def _withdrawals(backup: Tables, later: Tables, revoked: set[tuple[str, str]]) -> list[Held]:
    """In their order of arrival. A revocation comes with what was signed again to outlive it."""
    voided = set()
    if revoked:
        async for page in backup.records.pages():
            voided |= {_whoever_signed(one) for one in page if (one.record.org, one.record.key) in revoked}
    shut_out: set[object] = set()

    def is_withdrawal(one: Held) -> bool:
        record = one.record
        if isinstance(record, Ruling):
            if record.verdict in (Verdict.DISTRUST, Verdict.BLOCK):
                shut_out.add(record.subject or record.unit)
            if (record.subject or record.unit) in shut_out:  # A change of heart must follow it.
                return True
        return isinstance(record, KeyRecord | Retraction) or (bool(voided) and _whoever_signed(one) in voided)

    withdrawals = []
    async for page in later.records.pages():
        chosen = {label_of(one.envelope.payload): one for one in page if is_withdrawal(one)}
        known = await backup.records.known(list(chosen))
        withdrawals += [one for label, one in chosen.items() if label not in known]
    return withdrawals


async def _revoke_again(backup: Tables, later: Tables) -> tuple[int, list[str]]:
    """Gives how many API keys, sessions and feed tokens that was, and the peers that had been removed."""
    count, removed = 0, []
    for scope in Scope:
        revoked_at = {one.id: one.revoked_at for one in await later.credentials.in_scope(scope)}
        for credential in await backup.credentials.in_scope(scope):
            if credential.revoked_at is None and (time := revoked_at.get(credential.id)):
                await backup.credentials.revoke(credential.id, time)
                count += 1
                if (peer := await backup.peers.get(credential.owner)) and not await later.peers.get(peer.id):
                    await backup.peers.delete(peer.id)
                    removed.append(peer.name)
    return count, removed


async def _change_users_again(backup: Tables, later: Tables, events: list[Event]) -> list[str]:
    """Only the history tells a user who was removed from one whom an older copy has yet to hear of."""
    named, changed = {event.subject for event in events}, []
    for user in await backup.users.all():
        if user.name in named and (current := await later.users.get(user.id)) != user:
            await (backup.users.put(current) if current else backup.users.delete(user.id))
            changed.append(user.name)
    return changed
