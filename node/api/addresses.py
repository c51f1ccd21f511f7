"""Where a caller reaches this node."""

from aiohttp import web

from cqnode.node.node import Node


def base_url(node: Node, request: web.Request) -> str:
    try:
        return node.settings.public_url or str(request.url.origin())
    except ValueError:
        raise web.HTTPBadRequest(text="The Host header is not a host name or address") from None
