"""A node at work: listening, pulling from its peers, and announcing itself."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from yarl import URL

from cqnode.discovery import interfaces
from cqnode.discovery.addresses import url_of
from cqnode.discovery.interfaces import Interface
from cqnode.node import tls
from cqnode.node.api.app import build_app
from cqnode.node.api.listener import listening
from cqnode.node.federation.founding import found, record_address
from cqnode.node.federation.nearby import Beacon
from cqnode.node.federation.pulling import pull_from_peers
from cqnode.node.node import Node
from cqnode.schema.errors import CqnodeError

CERTIFICATE_CHECK_SECONDS = 600

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(node: Node) -> AsyncIterator[str]:
    """Serve until the block ends. Yields the node's URL."""
    settings = node.settings
    listening_on = interfaces.behind(settings.host)
    await found(node)
    context = tls.new_context() if tls.is_served(settings) else None
    pin = _load_certificate(node, context, listening_on) if context else ""
    await node.stay_current()
    async with listening(build_app(node), settings.host, settings.port, context) as port:
        scheme = "https" if context else "http"
        url = settings.public_url or url_of(scheme, _own_host(node, listening_on), port)
        await record_address(node, url, pin)
        beacon = Beacon(node, listening_on)
        node.spawn(node.store.while_leased("pulling", lambda: pull_from_peers(node, beacon.find)))
        if settings.mdns:
            node.spawn(beacon.run(scheme, port))
        if context:
            node.spawn(_keep_certificate(node, context, listening_on))
        try:
            yield url
        finally:
            node.store.end_waits()


def _own_host(node: Node, listening_on: Sequence[Interface]) -> str:
    """Nobody can connect to the address that means "all of them"."""
    host = node.settings.host
    return str(listening_on[0].ip) if host in ("0.0.0.0", "::") and listening_on else host


def _load_certificate(node: Node, context: ssl.SSLContext, listening_on: Sequence[Interface]) -> str:
    files = tls.operators_files(node.home, node.settings)
    if files is None:
        host = URL(node.settings.public_url or "").raw_host or _own_host(node, listening_on)
        others = [*(str(one.ip) for one in listening_on), socket.gethostname(), "localhost"]
        files = tls.keep_own(node.home, host, [other for other in others if other.isascii()])
    return tls.load(context, files)


async def _keep_certificate(node: Node, context: ssl.SSLContext, listening_on: Sequence[Interface]) -> None:
    """Take up the operator's renewals, and make our own, without a restart."""
    while True:
        await asyncio.sleep(CERTIFICATE_CHECK_SECONDS)
        try:
            if (pin := _load_certificate(node, context, listening_on)) != node.identity.facts.pin:
                await record_address(node, node.identity.facts.url, pin)
        except (CqnodeError, OSError) as error:
            log.warning("still serving the earlier certificate: %s", error)
