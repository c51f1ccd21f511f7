"""From a node's address to its API's, as cq's clients go."""

import hashlib
import os
import time

import pytest
from aiohttp import web

from cqnode.discovery.resolve import resolve
from cqnode.discovery.transport import Endpoint, Transport
from cqnode.schema.errors import RemoteError

DOCUMENT = {"version": 1, "api_base_url": "https://api.example.com/cq/v1", "api_version": "v1"}


@pytest.fixture
async def host(aiohttp_server, tmp_path):
    """A host under a path prefix, which gives the replies in `replies`, one a request."""

    async def answer(request):
        return server.replies.pop(0)

    async def api():
        return (await resolve(transport, Endpoint(server.address), tmp_path, 60)).api_base_url

    app = web.Application()
    app.router.add_get("/prefix/.well-known/cq-node.json", answer)
    server = await aiohttp_server(app)
    server.address, server.api = str(server.make_url("/prefix")), api
    server.cached = tmp_path / f"{hashlib.sha256(server.address.encode()).hexdigest()}.json"
    async with Transport() as transport:
        yield server


async def test_without_a_document_the_api_is_under_the_address(host):
    host.replies = [web.Response(status=404)]
    assert await host.api() == f"{host.address}/api/v1"


async def test_a_server_error_is_tried_once_more(host):
    host.replies = [web.Response(status=503), web.json_response(DOCUMENT)]
    assert await host.api() == DOCUMENT["api_base_url"]


@pytest.mark.parametrize(
    "reply",
    [
        lambda: web.json_response(DOCUMENT | {"federation": True}),
        lambda: web.json_response(DOCUMENT | {"version": 2}),
        lambda: web.json_response(DOCUMENT | {"api_version": "v2"}),
        lambda: web.json_response(DOCUMENT | {"api_base_url": "/api/v1"}),
        lambda: web.json_response(DOCUMENT | {"api_base_url": "ftp://example.com"}),
        lambda: web.Response(text="<html></html>", content_type="text/html"),
        lambda: web.Response(text="{"),
        lambda: web.Response(status=401),
    ],
)
async def test_anything_else_is_an_error_with_no_fallback_and_is_not_cached(host, reply):
    host.replies = [reply(), web.json_response(DOCUMENT)]
    with pytest.raises(RemoteError):
        await host.api()
    assert await host.api() == DOCUMENT["api_base_url"]


async def test_an_answer_is_kept_for_a_day_and_not_used_after_even_offline(host):
    host.replies = [web.json_response(DOCUMENT)]
    await host.api()
    await host.close()
    os.utime(host.cached, (0, time.time() - 23 * 3600))
    assert await host.api() == DOCUMENT["api_base_url"]
    os.utime(host.cached, (0, time.time() - 25 * 3600))
    with pytest.raises(RemoteError, match="cannot reach"):
        await host.api()


async def test_a_torn_cache_costs_one_request(host):
    host.cached.write_text('{"version": 1, "api_')
    host.replies = [web.json_response(DOCUMENT)]
    assert await host.api() == await host.api() == DOCUMENT["api_base_url"]
