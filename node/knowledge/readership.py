"""Who gets a unit once it is public."""

from typing import TypedDict

from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.node import Node


class Readership(TypedDict):
    partners: list[str]  # The organisations that pull from this node. They may relay what they get.
    other_offices: list[str]  # Our other nodes, which may have partners of their own.
    anonymous: bool
    votes: bool  # Whether our later votes on it are public too.


async def readership(node: Node, caller: Caller) -> Readership:
    caller.require(Role.REVIEWER)
    tables, trust = node.store.read, node.identity.trust
    fed = {token.owner for token in await tables.credentials.in_scope(Scope.FEED) if token.revoked_at is None}
    peers = [peer for peer in await tables.peers.all() if peer.id in fed]
    return Readership(
        partners=sorted(map(trust.name_of, {peer.org for peer in peers} - {trust.us})),
        other_offices=[peer.name for peer in peers if peer.org == trust.us],
        anonymous=node.settings.anonymous_read != "none",
        votes=node.settings.share_votes,
    )
