"""The aiohttp application: every route, at the root and under the public URL's path, if it has one."""

from functools import cache
from typing import Any, Literal, TypedDict

from aiohttp import web
from yarl import URL

from cqnode.discovery.addresses import API_PATH
from cqnode.discovery.document import DOCUMENT_PATH, NodeDocument
from cqnode.node.api.addresses import base_url
from cqnode.node.api.mcp import MCP_PATH, McpEndpoint
from cqnode.node.api.openapi import openapi_document
from cqnode.node.api.replies import errors_as_json
from cqnode.node.api.routes import accounts, federation, knowledge, review
from cqnode.node.api.routing import MAX_BODY_BYTES, OPEN, Route
from cqnode.node.console.app import add_console
from cqnode.node.monitoring.endpoint import METRICS_PATH, metrics_handler
from cqnode.node.monitoring.traffic import Traffic
from cqnode.node.node import Node


class Health(TypedDict):
    status: Literal["ok"]


async def health(node: Node) -> Health:
    """Say whether the node can read its database."""
    await node.store.check()
    return Health(status="ok")


async def node_document(node: Node, request: web.Request) -> NodeDocument:
    api_url = base_url(node, request) + API_PATH
    return NodeDocument(version=1, api_base_url=api_url, api_version="v1", node_name=node.identity.name)


async def openapi(node: Node) -> dict[str, Any]:
    """Describe this API."""
    return _described(path_prefix(node) + API_PATH)


@cache
def _described(path: str) -> dict[str, Any]:
    return openapi_document(API_ROUTES, path)


API_ROUTES = [
    Route("GET", "/health", OPEN, health),
    Route("GET", "/openapi.json", OPEN, openapi),
    *knowledge.routes,
    *review.routes,
    *accounts.routes,
    *federation.routes,
]
_ROOT_ROUTES = [
    Route("GET", DOCUMENT_PATH, OPEN, node_document),
    Route("GET", "/openapi.json", OPEN, openapi),
]


def path_prefix(node: Node) -> str:
    return URL(node.settings.public_url or "").path.rstrip("/")


def build_app(node: Node) -> web.Application:
    traffic = Traffic(node.settings)
    app = web.Application(middlewares=[traffic.watch, errors_as_json], client_max_size=MAX_BODY_BYTES)
    mcp = McpEndpoint(node)
    for prefix in {"", path_prefix(node)}:  # A proxy may strip the prefix, or pass it on.
        for base, routes in ((API_PATH, API_ROUTES), ("", _ROOT_ROUTES)):
            for route in routes:
                app.router.add_route(route.method, prefix + base + route.path, route.handler(node))
        app.router.add_get(prefix + METRICS_PATH, metrics_handler(node, traffic), allow_head=False)
        app.router.add_post(prefix + MCP_PATH, mcp.handle)
    add_console(app, node, path_prefix(node))
    return app
