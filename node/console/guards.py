"""What keeps other sites out of the console.

1. The Host header must be one that DNS rebinding cannot produce.
2. A change must come from one of the console's own pages, as the browser reports it.
3. A signed-in change must also carry a token that is derived from the session's.
"""

import hmac
import ipaddress

from aiohttp import web
from yarl import URL

from cqnode.node.settings import Settings
from cqnode.schema.errors import Forbidden

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _host(request: web.Request) -> str:
    try:
        return request.url.host or ""
    except ValueError:
        return ""


def require_known_host(request: web.Request, settings: Settings) -> None:
    """Over TLS any name will do, since the browser has checked the certificate against it."""
    host = _host(request)
    names = ("localhost", settings.host.lower(), URL(settings.public_url or "").host)
    if not host or not (request.secure or _is_address(host) or host in names):
        raise web.HTTPMisdirectedRequest(
            text="The console is not served under this host name. "
            "Open it by the node's address, or start the node with this one as --public-url"
        )


def require_own_origin(request: web.Request, settings: Settings) -> None:
    """Browsers send Sec-Fetch-Site only over TLS or loopback. A client that sends neither is no browser."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    ours = [f"http://{request.host}", f"https://{request.host}"]
    ours += [str(URL(settings.public_url).origin())] if settings.public_url else []
    if not (site == "same-origin" if site else origin in (None, *ours)):
        raise Forbidden("That request came from another site, so nothing was changed")


def form_token(session_token: str) -> str:
    return hmac.new(session_token.encode(), b"console form", "sha256").hexdigest()


def require_form_token(given: str, session_token: str) -> None:
    if not hmac.compare_digest(given.encode(), form_token(session_token).encode()):
        raise Forbidden("This page is from an earlier sign-in, so nothing was changed. Reload it")
