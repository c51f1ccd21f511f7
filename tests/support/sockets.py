"""Connections that send exactly the bytes they are given, and read only when told to."""

import asyncio
import contextlib
import json
import socket
from typing import NamedTuple

from yarl import URL

HEALTH = b"GET /api/v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(method, path, token=None, **headers):
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([f"{method} /api/v1{path} HTTP/1.1", "Host: localhost", *lines, "", ""]).encode()


def post(path, body, token=None):
    encoded = json.dumps(body).encode()
    return head("POST", path, token, Content_Length=len(encoded)) + encoded


class Wire(NamedTuple):
    socket: socket.socket

    async def send(self, data):
        """The node may hang up part-way."""
        with contextlib.suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self.socket, data)

    async def receive(self):
        """What has come, or nothing if the node has hung up."""
        try:
            return await asyncio.get_running_loop().sock_recv(self.socket, 1 << 16)
        except ConnectionError:
            return b""

    async def to_the_end(self):
        return b"".join([part async for part in self._parts()])

    async def _parts(self):
        while part := await self.receive():
            yield part

    def has_news(self):
        """Whether the node has answered or hung up."""
        try:
            self.socket.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except ConnectionError:
            pass
        return True


class Wires(contextlib.ExitStack):
    """Leaving the block closes them all."""

    async def open(self, url, data=b""):
        wire = Wire(self.enter_context(socket.socket()))
        wire.socket.setblocking(False)
        # Or the kernel would take a whole reply off the node's hands.
        wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        await asyncio.get_running_loop().sock_connect(wire.socket, ("127.0.0.1", URL(url).port))
        await wire.send(data)
        return wire
