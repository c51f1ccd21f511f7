"""`/mcp`: the MCP server over HTTP, for any account's API key.

It keeps no sessions, so any of a node's servers can take any request, and each request's key is checked.
"""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aiohttp import web

from cqnode.node.api.routing import KEY, authenticate, read_body
from cqnode.node.node import Node

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

MCP_PATH = "/mcp"
MAX_CALLS_AT_ONCE = 16  # A call holds several copies of its reply.
MAX_CALL_BYTES = 256 * 1024  # Room for the longest lesson, with every character escaped.


def _new_manager(node: Node) -> StreamableHTTPSessionManager:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from cqnode.node.agent.mcp.server import Context, build_server
    from cqnode.node.client import AsyncClient

    def client_for(context: Context) -> AsyncClient:
        assert context.request is not None
        return AsyncClient.inside(node, context.request.scope["caller"])

    server = build_server(node.settings.mcp, client_for)
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)


class McpEndpoint:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._manager: asyncio.Future[StreamableHTTPSessionManager] | None = None
        self._calls = asyncio.Semaphore(MAX_CALLS_AT_ONCE)

    async def _run(self, started: asyncio.Future[StreamableHTTPSessionManager]) -> None:
        try:
            # Loading the SDK takes most of a second, which neither start-up nor other requests can spare.
            manager = await asyncio.to_thread(_new_manager, self._node)
        except Exception as error:
            started.set_exception(error)
            return
        async with manager.run():
            started.set_result(manager)
            await asyncio.Event().wait()

    async def handle(self, request: web.Request) -> web.Response:
        """A browser cannot be tricked into sending the key, so there is no Origin to check."""
        caller = await authenticate(self._node, request, KEY)
        if len(body := await read_body(request)) > MAX_CALL_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_CALL_BYTES, len(body))
        if self._manager is None:
            self._manager = asyncio.get_running_loop().create_future()
            self._node.spawn(self._run(self._manager))
        manager = await asyncio.shield(self._manager)

        arriving: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        arriving.put_nowait({"type": "http.request", "body": body})
        response, parts = web.Response(), []

        async def send(message: Mapping[str, Any]) -> None:
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
            else:
                parts.append(message.get("body", b""))

        headers = [(name.lower(), value) for name, value in request.raw_headers]
        scope = {"type": "http", "method": request.method, "path": MCP_PATH, "query_string": b""}
        async with self._calls:
            await manager.handle_request(scope | {"headers": headers, "caller": caller}, arriving.get, send)
        response.body = b"".join(parts)
        return response
