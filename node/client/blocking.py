"""The client for code without an event loop."""

import functools
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Concatenate, Self

from cqnode.node.client.asynchronous import AsyncClient

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal


def _blocking[**Arguments, Result](
    method: Callable[Concatenate[AsyncClient, Arguments], Awaitable[Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    @functools.wraps(method)
    def call(client: Client, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if client._portal is None:
            raise RuntimeError("The client is not open. Use it in a `with` block")
        return client._portal.call(lambda: method(client._client, *arguments, **options))

    return call


class Client:
    """`AsyncClient`, with methods that block. Open it with `with`.

    It runs its own event loop in a thread, so any thread may call it, even one that has a loop.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        addr: str | None = None,
        api_key: str | None = None,
        timeout: float | None = None,
        background: bool = False,
    ) -> None:
        self._client = AsyncClient(home, addr=addr, api_key=api_key, timeout=timeout, background=background)
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        from anyio.from_thread import start_blocking_portal

        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._client))
            self._portal, self._stack = portal, stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._portal = None
        self._stack.close()

    query = _blocking(AsyncClient.query)
    get = _blocking(AsyncClient.get)
    provenance = _blocking(AsyncClient.provenance)
    status = _blocking(AsyncClient.status)
    preview = _blocking(AsyncClient.preview)
    propose = _blocking(AsyncClient.propose)
    confirm = _blocking(AsyncClient.confirm)
    flag = _blocking(AsyncClient.flag)
    local_units = _blocking(AsyncClient.local_units)
    share = _blocking(AsyncClient.share)
    forget = _blocking(AsyncClient.forget)
    connect = _blocking(AsyncClient.connect)
    disconnect = _blocking(AsyncClient.disconnect)
    drain = _blocking(AsyncClient.drain)
    sync = _blocking(AsyncClient.sync)
    outbox = _blocking(AsyncClient.outbox)
    retry = _blocking(AsyncClient.retry)
    drop = _blocking(AsyncClient.drop)
