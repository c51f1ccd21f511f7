"""The console's scripts, styles and icon. Their links carry a hash, so browsers may keep them for good."""

import hashlib
from functools import cache
from pathlib import Path

from aiohttp import web

from cqnode.node.console.routing import ANYONE, Pages

pages = Pages()

_CONTENT_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    paths = (Path(__file__).parent / "static").rglob("*")
    return {path.name: path.read_bytes() for path in paths if path.suffix in _CONTENT_TYPES}


@cache
def asset_path(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(_files()[name]).hexdigest()[:12]}"


@pages.get("/static/{name}", ANYONE)
async def asset(name: str) -> web.Response:
    if name not in _files():
        raise web.HTTPNotFound
    return web.Response(
        body=_files()[name],
        content_type=_CONTENT_TYPES[Path(name).suffix],
        charset="utf-8",
        headers={"Cache-Control": "max-age=31536000, immutable"},
    )
