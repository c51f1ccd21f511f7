"""Where a request came from, when a proxy may be in between."""

from aiohttp import web

_MAX_ADDRESS_LENGTH = 64


def client_address(request: web.Request, trust_forwarded_for: bool) -> str:
    """The last address in the header is the one that our proxy wrote. A caller can write the others."""
    if trust_forwarded_for and (forwarded := request.headers.getall("X-Forwarded-For", None)):
        return ascii(forwarded[-1].rpartition(",")[2].strip()[:_MAX_ADDRESS_LENGTH])[1:-1]
    return request.remote or ""
