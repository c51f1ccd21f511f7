"""`GET /metrics`, for whoever has `metrics_token` or an admin's session."""

import hmac

from aiohttp import web
from aiohttp.typedefs import Handler

from cqnode.node.accounts.caller import Role
from cqnode.node.api.routing import SESSION, authenticate
from cqnode.node.monitoring.traffic import Traffic
from cqnode.node.node import Node
from cqnode.schema.errors import Unauthenticated

METRICS_PATH = "/metrics"
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


async def _require_access(node: Node, request: web.Request) -> None:
    token = node.settings.metrics_token
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    offered = given.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""
    if token and hmac.compare_digest(offered, token.get_secret_value().encode()):
        return
    try:
        caller = await authenticate(node, request, SESSION)
    except Unauthenticated:
        raise Unauthenticated("Send the metrics_token setting, or an admin's session, as a bearer") from None
    caller.require(Role.ADMIN)


def metrics_handler(node: Node, traffic: Traffic) -> Handler:
    async def metrics(request: web.Request) -> web.Response:
        await _require_access(node, request)
        from cqnode.node.monitoring.metrics import exposition

        return web.Response(body=await exposition(node, traffic), headers={"Content-Type": _CONTENT_TYPE})

    return metrics
