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

from cqnode.node.api.crowd import SHARE_BYTES, Crowd
from cqnode.node.api.replies import RETRY_AFTER_SECONDS, Error, json_response

FIRST_REQUEST_SECONDS = 10
BODY_SECONDS = 20
IDLE_SECONDS = 75  # Over the minute for which a proxy keeps an idle connection, so that it closes first.
MAX_LINE_BYTES = 8190
MAX_HEADERS = 128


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
        self._received = 0  # Since the last reply.
        self._is_worked_for = False

    def open(self, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        def opened(task: asyncio.Task[Any]) -> None:
            if task.cancelled() or task.exception():
                self._crowd.forget(self)
                accepted.close()

        self._crowd.admit(self, FIRST_REQUEST_SECONDS)
        self._opening = asyncio.create_task(
            asyncio.get_running_loop().connect_accepted_socket(lambda: self, accepted, ssl=tls)
        )
        self._opening.add_done_callback(opened)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._stream = cast(asyncio.Transport, transport)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._crowd.forget(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if data:
            self._received += len(data)
            self._crowd.hold(self, self._received)

    def start_work(self) -> None:
        self._crowd.work_for(self)
        self._is_worked_for = True

    def require_room_to_linger(self) -> None:
        self._crowd.require_room_to_linger()

    async def wait_for_body(self, request: web.Request) -> bytes:
        self._is_worked_for = False
        self._crowd.wait_on(self, BODY_SECONDS)
        body = await request.read()
        self.start_work()
        return body

    def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> Coroutine[Any, Any, tuple[web.StreamResponse, bool]]:
        """A reply counts as held until the caller next speaks, since TLS hides how much of it has left."""
        if self._received > SHARE_BYTES + request.content.total_bytes:
            resp.force_close()  # Or what was sent ahead of this reply would stay in memory, uncounted.
        self._received, self._is_worked_for = 0, False
        self._crowd.wait_on(self, IDLE_SECONDS)
        self._crowd.hold(self, resp.content_length or 0)
        return super().finish_response(request, resp, start_time)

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
    connection_of(request).start_work()
    return handler(request)
