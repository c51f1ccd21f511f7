"""The nodes that we are paired with: how each is doing, and parting with one."""

import contextlib
from pathlib import Path

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.federation.keyring import revoke
from cqnode.node.federation.rulings import Partner, Stance, partner, rule_on
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.store.peers import Peer
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict, NotFound, Unavailable
from cqnode.schema.times import LATEST_MS, rfc3339
from cqnode.sync.records import Verdict


class PeerReport(Partner):
    id: str
    name: str
    url: str | None
    same_org: bool
    we_pull: bool
    they_pull: bool
    paired_at: str
    last_contact_at: str | None  # When we last pulled from it.
    last_pulled_us_at: str | None
    last_error: str | None
    records_received: int
    records_refused: int
    last_refusal: str | None


def _moment(time: int | None) -> str | None:
    return rfc3339(time) if time else None


async def list_peers(node: Node, caller: Caller) -> list[PeerReport]:
    caller.require(Role.ADMIN)
    tables, trust = node.store.read, node.identity.trust
    units = await node.catalog.count_by_origin()
    tokens = await tables.credentials.in_scope(Scope.FEED)
    pulled_at = {token.owner: token.last_used_at for token in tokens if token.revoked_at is None}
    return [
        {
            "id": peer.id,
            "name": peer.name,
            **partner(trust, peer.org, units[peer.org]),
            "url": peer.url,
            "same_org": peer.org == trust.us,
            "we_pull": peer.token is not None,
            "they_pull": peer.id in pulled_at,
            "paired_at": rfc3339(peer.paired_at),
            "last_contact_at": _moment(peer.last_contact_at),
            "last_pulled_us_at": _moment(pulled_at.get(peer.id)),
            "last_error": peer.last_error,
            "records_received": peer.received,
            "records_refused": peer.refused,
            "last_refusal": peer.last_refusal,
        }
        for peer in await tables.peers.all()
    ]


async def note_pull(node: Node, peer_id: str, hint: str | None) -> None:
    """A peer has begun to pull. If we had lost it, try again at once, and where it says it is."""
    peer = await node.store.read.peers.get(peer_id)

    async def note(tables: Tables) -> None:
        await tables.peers.update(peer_id, hint=hint)
        tables.peers.announce()

    if peer and peer.token and (peer.last_error or hint not in (peer.url, peer.hint)):
        with contextlib.suppress(Unavailable):
            await node.store.write(note)


async def _find(node: Node, reference: str) -> Peer:
    def names(peer: Peer) -> set[str]:
        organisation = node.identity.trust.name_of(peer.org)
        known_as = peer.id, peer.name, peer.org, peer.node, peer.url, organisation
        return {name.casefold() for name in known_as if name}

    match [peer for peer in await node.store.read.peers.all() if reference.casefold() in names(peer)]:
        case [peer]:
            return peer
        case []:
            raise NotFound(f"No peer is known as {reference}. `cqnode peer list` shows them")
        case several:
            ids = ", ".join(f"{peer.id} ({peer.name})" for peer in several)
            raise Conflict(f"Several peers go by {reference}. Give one's id: {ids}")


async def remove_peer(
    node: Node, caller: Caller, reference: str, keep_trust: bool = False, root_path: Path | None = None
) -> str:
    """Stop pulling from a peer and feeding it. Gives, in plain words, what became of its units."""
    caller.require(Role.ADMIN)
    peer = await _find(node, reference)
    trust = node.identity.trust
    if peer.org == trust.us:
        for key in trust.keys_of(peer.org, peer.node):
            if trust.is_live(peer.org, key):
                await revoke(node, caller, key, LATEST_MS, root_path)

    async def remove(ledger: Ledger) -> str:
        await ledger.tables.credentials.revoke_all(peer.id, [Scope.FEED], ledger.now)
        await ledger.tables.peers.delete(peer.id)
        ledger.tables.peers.announce()
        ledger.note(caller.name, "removed the peer", peer.name)
        if peer.org == trust.us:
            return f"Removed {peer.name} and revoked its keys. The units that it approved stay."
        if keep_trust or any(other.org == peer.org for other in await ledger.tables.peers.all()):
            return f"Removed {peer.name}. Its organisation's units are still served."
        await rule_on(ledger, peer.org, Stance(verdict=Verdict.DISTRUST))
        return f"Removed {peer.name}. Its organisation's units and votes no longer count here."

    return await node.change(remove)
