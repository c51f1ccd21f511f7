"""A node at work: listening, and pulling from its peers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from cqnode.discovery.addresses import is_loopback_host, url_of
from cqnode.node.api.app import build_app
from cqnode.node.federation.founding import found, record_address
from cqnode.node.federation.pulling import pull_from_peers
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid, Unavailable

SHUTDOWN_SECONDS = 5
_BACKLOG = 1024


@asynccontextmanager
async def serving(node: Node) -> AsyncIterator[str]:
    """Serve until the block ends. Yields the node's URL."""
    settings = node.settings
    if not is_loopback_host(settings.host):
        raise Invalid("Only a loopback address can be served")
    await found(node)
    await node.stay_current()
    runner = web.AppRunner(
        build_app(node),
        access_log=None,
        auto_decompress=False,
        handler_cancellation=True,  # Safe, since a write goes on in the store's own task.
        shutdown_timeout=SHUTDOWN_SECONDS,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=_BACKLOG).start()
        except OSError as error:
            raise Unavailable(
                f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. "
                "Choose another with --host or --port"
            ) from None
        url = settings.public_url or url_of("http", settings.host, runner.addresses[0][1])
        await record_address(node, url, "")
        node.spawn(pull_from_peers(node))
        yield url
    finally:
        node.store.end_waits()
        await runner.cleanup()
