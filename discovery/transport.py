"""The one HTTP client by which cqnode calls another node.

Invariants:
- Nothing is sent over TLS until the other end has shown the pinned key or, with no pin, a certificate
  that the system trusts for its name. Only `Endpoint.unverified` waives that, and it carries no secret.
- A secret travels over plain HTTP only on loopback, unless the operator allowed it.
- Redirects are never followed.
- Every reply is bounded in size and in time.
"""

import asyncio
import hashlib
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import aiohttp
from pydantic_core import from_json, to_json

from cqnode.discovery.addresses import is_loopback
from cqnode.discovery.pins import pin_of
from cqnode.schema.errors import RemoteError

MAX_REPLY_BYTES = 8 * 1024 * 1024
CONNECT_TIMEOUT_SECONDS = 5


class Endpoint(NamedTuple):
    url: str
    pin: str | None = None
    unverified: bool = False


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def accepted(self) -> bytes:
        """The body of a success. Anything else is raised, with the other node's reason."""
        if 200 <= self.status < 300:
            return self.body
        try:
            reason = f": {str(from_json(self.body)['detail'])[:300]}"
        except ValueError, TypeError, KeyError:
            reason = ", a redirect: use the address it leads to" if 300 <= self.status < 400 else ""
        raise RemoteError(f"the node answered {self.status}{reason}", self.status)


class _KeyPin(aiohttp.Fingerprint):
    """aiohttp pins a whole certificate. This pins its key, which outlives a renewal."""

    def __init__(self, pin: str) -> None:
        super().__init__(hashlib.sha256(pin.encode()).digest())
        self._pin = pin

    def check(self, transport: asyncio.Transport) -> None:
        certificate = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
        if (shown := pin_of(certificate)) != self._pin:
            host, port, *_ = transport.get_extra_info("peername")
            raise aiohttp.ServerFingerprintMismatch(self._pin.encode(), shown.encode(), host, port)


class Transport:
    def __init__(self, allow_plain_http: bool = False) -> None:
        self._allow_plain_http = allow_plain_http
        self._pins: dict[str, _KeyPin] = {}  # aiohttp pools connections by the identity of this object.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_SECONDS),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(
        self,
        method: str,
        endpoint: Endpoint,
        path: str,
        *,
        timeout_seconds: float,
        token: str | None = None,
        body: object = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """A request with a token or a body is taken to hold a secret."""
        sent = dict(headers or {})
        if token or body is not None:
            self._require_safe(endpoint)
        if token:
            sent["Authorization"] = f"Bearer {token}"
        if body is not None:
            sent["Content-Type"] = "application/json"
        try:
            async with (
                asyncio.timeout(timeout_seconds),
                self._session.request(
                    method,
                    endpoint.url + path,
                    params=params,
                    data=None if body is None else to_json(body, exclude_none=True),
                    headers=sent,
                    ssl=self._verification(endpoint),
                    allow_redirects=False,
                ) as response,
            ):
                return Reply(response.status, response.headers, await _read_bounded(response))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise RemoteError(_explained(error, endpoint)) from None

    def _require_safe(self, endpoint: Endpoint) -> None:
        if endpoint.unverified:
            raise RemoteError(f"{endpoint.url} has not proved who it is, so it gets no secret")
        if not (endpoint.url.startswith("https:") or is_loopback(endpoint.url) or self._allow_plain_http):
            raise RemoteError(
                f"refusing to send a credential to {endpoint.url} over plain HTTP: "
                "use its https address, or set allow_plain_http"
            )

    def _verification(self, endpoint: Endpoint) -> _KeyPin | bool:
        if not endpoint.pin:
            return not endpoint.unverified
        if endpoint.pin not in self._pins:
            self._pins[endpoint.pin] = _KeyPin(endpoint.pin)
        return self._pins[endpoint.pin]


def _explained(error: Exception, endpoint: Endpoint) -> str:
    url = endpoint.url
    match error:
        case TimeoutError():
            return f"{url} did not answer in time"
        case aiohttp.ServerFingerprintMismatch():
            return f"{url} showed the TLS key {error.got.decode()}, not the pinned {endpoint.pin}"
        case aiohttp.ClientConnectorCertificateError():
            remedy = "pin its key, or name its authority in SSL_CERT_FILE"
            return f"{url} has a certificate that is not trusted here ({error.certificate_error}): {remedy}"
        case aiohttp.ClientSSLError():
            return f"cannot reach {url}: TLS failed. If it serves plain HTTP, its address starts http://"
        case aiohttp.ClientConnectorError(errno=int(code)) if code > 0:
            return f"cannot reach {url}: {os.strerror(code)}"
    return f"cannot reach {url}: {str(error)[:200]}"


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise RemoteError(f"the node's reply is longer than {MAX_REPLY_BYTES} bytes")
    return bytes(body)
