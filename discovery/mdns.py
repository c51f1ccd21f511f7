"""Advertising and browsing `_cq._tcp` on the local network, over IPv4.

Anyone on the link can advertise anything, so what is found here is only ever a suggestion.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from ipaddress import ip_address
from typing import NamedTuple, Self

from zeroconf import BadTypeInNameException, IPVersion, ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from cqnode.discovery.addresses import url_of
from cqnode.discovery.interfaces import Interface

SERVICE = "_cq._tcp.local."
MAX_NEARBY = 256
_MAX_ADDRESSES = 4
_MAX_VALUE_BYTES = 240  # A TXT entry holds 255, with its key.
_RESOLVE_TIMEOUT_MS = 1000


class Claim(NamedTuple):
    """What a node says of itself, in its TXT record."""

    name: str
    org: str
    node: str
    scheme: str


class Sighting(NamedTuple):
    claim: Claim
    urls: list[str]


class _OnLink(asyncio.DatagramProtocol):
    """zeroconf listens on every interface, whichever it is given. This drops what came from the others."""

    def __init__(self, transport: asyncio.DatagramTransport, interfaces: Sequence[Interface]) -> None:
        protocol = transport.get_protocol()
        self._deliver = protocol.datagram_received  # type: ignore[attr-defined]
        self._networks = [interface.network for interface in interfaces]
        transport.set_protocol(self)

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        sender = ip_address(addr[0])
        if any(sender in network for network in self._networks):
            self._deliver(data, addr)


class Neighbourhood:
    def __init__(self, zeroconf: AsyncZeroconf, interfaces: Sequence[Interface]) -> None:
        self._zeroconf = zeroconf
        self._interfaces = interfaces
        self._instances: dict[str, None] = {}  # From the longest unheard to the latest heard.

    @classmethod
    @asynccontextmanager
    async def on(cls, interfaces: Sequence[Interface]) -> AsyncIterator[Self]:
        """Listen on these interfaces until the block ends, and then say goodbye."""
        addresses = [str(interface.ip) for interface in interfaces]
        async with AsyncZeroconf(interfaces=addresses, ip_version=IPVersion.V4Only) as zeroconf:
            await zeroconf.zeroconf.async_wait_for_start()
            for reader in zeroconf.zeroconf.engine.readers:
                _OnLink(reader.transport, interfaces)
            neighbourhood = cls(zeroconf, interfaces)
            async with AsyncServiceBrowser(zeroconf.zeroconf, SERVICE, handlers=[neighbourhood._heard]):
                yield neighbourhood

    async def advertise(self, claim: Claim, port: int) -> None:
        label = f"cqnode-{hashlib.sha256(claim.node.encode()).hexdigest()[:12]}"
        own = [interface.ip for interface in self._interfaces]
        service = AsyncServiceInfo(
            SERVICE,
            f"{label}.{SERVICE}",
            port=port,
            server=f"{label}.local.",
            addresses=[ip.packed for ip in [ip for ip in own if not ip.is_loopback] or own],
            properties={
                key: value.encode()[:_MAX_VALUE_BYTES].decode(errors="ignore")
                for key, value in claim._asdict().items()
            },
        )
        await (await self._zeroconf.async_register_service(service, allow_name_change=True))

    async def sightings(self) -> list[Sighting]:
        found = await asyncio.gather(*map(self._resolve, self._instances))
        return [sighting for sighting in found if sighting]

    def _heard(self, name: str, state_change: ServiceStateChange, **_: object) -> None:
        self._instances.pop(name, None)
        if state_change is not ServiceStateChange.Removed:
            self._instances[name] = None
        if len(self._instances) > MAX_NEARBY:
            del self._instances[next(iter(self._instances))]

    async def _resolve(self, instance: str) -> Sighting | None:
        try:
            service = AsyncServiceInfo(SERVICE, instance)
        except BadTypeInNameException:
            return None
        if not await service.async_request(self._zeroconf.zeroconf, _RESOLVE_TIMEOUT_MS):
            return None
        said = service.properties
        claim = Claim(*((said.get(key.encode()) or b"").decode(errors="replace") for key in Claim._fields))
        if claim.scheme not in ("http", "https") or not service.port:
            return None
        # An address off the link would let a stranger point this node's requests at any host.
        addresses = [
            address
            for address in service.ip_addresses_by_version(IPVersion.V4Only)
            if any(address in interface.network for interface in self._interfaces)
        ]
        urls = [url_of(claim.scheme, str(address), service.port) for address in addresses[:_MAX_ADDRESSES]]
        return Sighting(claim, urls) if urls else None
