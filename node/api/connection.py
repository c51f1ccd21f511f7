"""aiohttp's end of one connection, extended to tell the crowd what it waits for and what it holds."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Coroutine
from http import HTTPStatus
from typing import Any, cast

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic_core import to_json

from cqnode.node.api.crowd import Crowd
from cqnode.node.api.replies import RETRY_AFTER_SECONDS, Error, json_response

FIRST_REQUEST_SECONDS = 10
BODY_SECONDS = 20
IDLE_SECONDS = 75  # Over the minute for which a proxy keeps an idle connection, so that it closes first.
MAX_LINE_BYTES = 8190
MAX_HEADERS = 128
SMALL_BYTES = 32 * 1024  # A request or reply up to this size is not counted as held.
HANDSHAKE_BYTES = 128 * 1024  # What OpenSSL takes in for one, unseen by us.


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server, crowd: Crowd) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            max_line_size=MAX_LINE_BYTES,
            max_field_size=MAX_LINE_BYTES,
            max_headers=MAX_HEADERS,
        )
        self._crowd = crowd
        self._stream: asyncio.Transport | None = None  # aiohttp lets go of its own while it is still open.
        self._received = 0  # Since every request was last answered.
        self._is_worked_for = False

    def open(self, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        def opened(task: asyncio.Task[Any]) -> None:
            if task.cancelled() or task.exception():
                self._crowd.forget(self)
                accepted.close()

        self._crowd.admit(self, FIRST_REQUEST_SECONDS)
        self._opening = asyncio.create_task(
            asyncio.get_running_loop().connect_accepted_socket(
                lambda: self, accepted, ssl=tls, ssl_shutdown_timeout=IDLE_SECONDS if tls else None
            )
        )
        self._opening.add_done_callback(opened)
        if tls:
            self._crowd.hold(self, HANDSHAKE_BYTES)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stream = cast(asyncio.Transport, transport)
        self._crowd.release(self)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._crowd.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._received += len(data)
        if self._received > SMALL_BYTES:
            self._crowd.hold(self, self._received)

    def work_on(self, request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
        is_crowded = self._crowd.work_for(self)
        self._is_worked_for = True
        if is_crowded and request.method == "GET":
            return self._crowd.in_turn(lambda: handler(request))
        return handler(request)

    def require_room_to_linger(self) -> None:
        self._crowd.require_room_to_linger()

    async def wait_for_body(self, request: web.Request) -> bytes:
        self._is_worked_for = False
        self._crowd.wait_on(self, BODY_SECONDS)
        body = await request.read()
        self._crowd.work_for(self)
        self._is_worked_for = True
        return body

    def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> Coroutine[Any, Any, tuple[web.StreamResponse, bool]]:
        self._is_worked_for = False
        self._crowd.wait_on(self, IDLE_SECONDS)
        if self._received > SMALL_BYTES:
            resp.force_close()  # aiohttp keeps a request for as long as its connection is idle.
        elif not self._messages:
            self._received = 0
        if isinstance(resp, web.Response) and isinstance(resp.body, bytes) and len(resp.body) > SMALL_BYTES:
            return self._finish_large_response(request, resp, start_time)
        return super().finish_response(request, resp, start_time)

    async def _finish_large_response(
        self, request: web.BaseRequest, resp: web.Response, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        """Only the transport's copy waits for the caller, and it counts as held until it has left."""
        stream, size = cast(asyncio.Transport, self._stream), resp.content_length or 0
        if request.secure:
            resp.force_close()  # TLS hides how much has left, and its buffers never shrink.
        self._crowd.hold(self, self._received + size)
        if stream.is_closing():
            raise ConnectionResetError
        stream.set_write_buffer_limits(2 * size)
        finished = await super().finish_response(request, resp, start_time)
        resp.body = None  # aiohttp would keep it until the next reply.
        if resp.keep_alive and not stream.is_closing():
            stream.set_write_buffer_limits(0)
            await request.writer.drain()
            if self._received <= SMALL_BYTES:
                self._crowd.release(self)
        return finished

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp would quote a malformed request back, and log it as a failure of ours."""
        if status != HTTPStatus.BAD_REQUEST:
            return super().handle_error(request, status, exc, message)
        detail = f"Send valid HTTP, with at most {MAX_HEADERS} headers and {MAX_LINE_BYTES} bytes a line"
        response = json_response(Error(detail=detail), status)
        response.force_close()
        return response

    def drop(self, status: int, detail: str) -> None:
        if self._stream is None:
            self._opening.cancel()
            return
        # A refusal says that nothing was changed, which is unknown of a request that is being worked on.
        if self._received and not self._is_worked_for and not self._stream.is_closing():
            self._stream.write(_refusal(HTTPStatus(status), detail))
        self._stream.abort()


def _refusal(status: HTTPStatus, detail: str) -> bytes:
    body = to_json(Error(detail=detail))
    return (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
        f"Retry-After: {RETRY_AFTER_SECONDS}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body


def connection_of(request: web.Request) -> Connection:
    return cast(Connection, request.protocol)


@web.middleware
def within_capacity(request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
    return connection_of(request).work_on(request, handler)
