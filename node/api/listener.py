"""Accepting connections. The event loop's own server would not show one until its TLS handshake was over."""

import asyncio
import logging
import socket
import ssl
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from cqnode.node.api.connection import Connection, within_capacity
from cqnode.node.api.crowd import MAX_CONNECTIONS, Crowd
from cqnode.schema.errors import Unavailable

SHUTDOWN_SECONDS = 5
_UNSENT_BYTES = 128 * 1024
_ACCEPTED_AT_ONCE = 32
_OTHER_FILES = 1024  # For the database and for peers.
_PAUSE_SECONDS = 0.5

log = logging.getLogger(__name__)


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, tls: ssl.SSLContext | None
) -> AsyncIterator[int]:
    """Serve `app` until the block ends. Yields the port."""
    app.middlewares.append(within_capacity)
    # Cancelling a handler whose caller has left is safe, since a write goes on in the store's own task.
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    server, crowd = runner.server, Crowd(_make_room())
    assert server is not None

    async with AsyncExitStack() as stack:
        stack.callback(crowd.drop_all)
        stack.push_async_callback(runner.cleanup)
        stack.push_async_callback(_cancel, asyncio.create_task(_keep_time(crowd)))
        try:
            addresses = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
            for family, *_, (ip, _, *scope) in dict.fromkeys(addresses):
                listener = stack.enter_context(_listen(family, (ip, port, *scope)))
                port = listener.getsockname()[1]
                accepting = _accept(listener, lambda accepted: Connection(server, crowd).open(accepted, tls))
                stack.push_async_callback(_cancel, asyncio.create_task(accepting))
        except OSError as error:
            raise Unavailable(
                f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --host or --port"
            ) from None
        yield port


def _listen(family: int, address: tuple[object, ...]) -> socket.socket:
    listener = socket.create_server(address, family=family, backlog=MAX_CONNECTIONS)
    listener.setblocking(False)
    # Or the kernel would keep megabytes for each caller that does not read. Not every system has it.
    with suppress(AttributeError, OSError):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener


def _make_room() -> int:
    """Raise the soft limit on open files, often only 1,024 or 256. Gives the connections that then fit."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    wanted = MAX_CONNECTIONS + _OTHER_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    room = MAX_CONNECTIONS * allowed // wanted
    if allowed < wanted:
        log.warning("room for only %d connections. Raise the hard limit on open files to %d", room, wanted)
    return room


async def _accept(listener: socket.socket, take: Callable[[socket.socket], None]) -> None:
    while True:
        try:
            take((await asyncio.get_running_loop().sock_accept(listener))[0])
            for _ in range(_ACCEPTED_AT_ONCE - 1):
                take(listener.accept()[0])
        except BlockingIOError, ConnectionError:
            pass
        except OSError as error:
            log.warning("cannot accept a connection: %s", error.strerror)
            await asyncio.sleep(_PAUSE_SECONDS)
        await asyncio.sleep(0)  # The files of those that gave way are closed on the loop's next turn.


async def _keep_time(crowd: Crowd) -> None:
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        crowd.drop_the_late()


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
