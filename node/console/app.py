"""Every route of the console."""

from aiohttp import web

from cqnode.node.console import assets
from cqnode.node.console.pages import (
    dashboard,
    decisions,
    editing,
    entry,
    keys,
    knowledge,
    peers,
    people,
    review,
)
from cqnode.node.node import Node

PAGES = [
    page
    for module in (assets, entry, dashboard, review, decisions, editing, knowledge, peers, keys, people)
    for page in module.pages
]


def add_console(app: web.Application, node: Node, prefix: str) -> None:
    """A proxy may strip the public URL's path, or pass it on. Links always have it."""
    for page in PAGES:
        for path in {page.path, prefix + page.path, (prefix + page.path).rstrip("/") or "/"}:
            app.router.add_route(page.method, path, page.handler(node, prefix))
