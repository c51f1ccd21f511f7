"""Nodes on the local network: telling them of this one, listing them, and finding a peer that moved."""

import asyncio
import importlib
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from cqnode.discovery import interfaces
from cqnode.discovery.interfaces import Interface
from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.node import Node
from cqnode.schema.errors import Unavailable

if TYPE_CHECKING:
    from cqnode.discovery.mdns import Neighbourhood

BROWSE_SECONDS = 1.5  # A responder may hold back an answer for a second after it last gave it.

log = logging.getLogger(__name__)


class NearbyNode(TypedDict):
    """As it describes itself. None of this is proved until it pairs."""

    name: str
    url: str
    organisation_id: str
    node_id: str
    relation: str  # "this node", "peer" or "not paired"


def _ipv4(among: Sequence[Interface]) -> list[Interface]:
    return [interface for interface in among if interface.version == 4]


class Beacon:
    """A serving node's presence on the interfaces that it listens on."""

    def __init__(self, node: Node, listening_on: Sequence[Interface]) -> None:
        self._node = node
        self._interfaces = _ipv4(listening_on)
        self._neighbourhood: Neighbourhood | None = None

    async def run(self, scheme: str, port: int) -> None:
        """Until cancelled. The node works without it, so a failure is only logged."""
        if not self._interfaces:
            return
        await asyncio.to_thread(importlib.import_module, "cqnode.discovery.mdns")  # Requests go on meanwhile.
        from cqnode.discovery.mdns import Claim, Neighbourhood

        identity = self._node.identity
        try:
            async with Neighbourhood.on(self._interfaces) as self._neighbourhood:
                claim = Claim(identity.name, identity.trust.us, identity.facts.node, scheme)
                await self._neighbourhood.advertise(claim, port)
                await asyncio.Future()
        except OSError as error:
            log.warning("mDNS is off: %s. Set mdns = false to do without it", error)
        finally:
            self._neighbourhood = None

    async def find(self, node_id: str) -> list[str]:
        sightings = await self._neighbourhood.sightings() if self._neighbourhood else []
        return [url for claim, urls in sightings if claim.node == node_id for url in urls]


async def list_nearby(
    node: Node, caller: Caller, on: Sequence[Interface], seconds: float = BROWSE_SECONDS
) -> list[NearbyNode]:
    from cqnode.discovery.mdns import Neighbourhood

    caller.require(Role.ADMIN)
    if not _ipv4(on):
        raise Unavailable("mDNS needs a network interface with an IPv4 address, and there is none")
    try:
        async with Neighbourhood.on(_ipv4(on)) as neighbourhood:
            await asyncio.sleep(seconds)
            sightings = await neighbourhood.sightings()
    except OSError as error:
        raise Unavailable(f"Cannot use mDNS, which needs UDP port 5353: {error}") from None
    relations = {peer.node: "peer" for peer in await node.store.read.peers.all()}
    relations[node.identity.facts.node or "?"] = "this node"
    return [
        NearbyNode(
            name=claim.name,
            url=urls[0],
            organisation_id=claim.org,
            node_id=claim.node,
            relation=relations.get(claim.node, "not paired"),
        )
        for claim, urls in sorted(sightings)
    ]


async def nearby_nodes(node: Node, caller: Caller) -> list[NearbyNode]:
    """As a serving node sees them: on the interfaces that it listens on, and none if mDNS is off."""
    if not node.settings.mdns:
        return []
    return await list_nearby(node, caller, await asyncio.to_thread(interfaces.behind, node.settings.host))
