"""A real server, with its real limits, under crowds of bad callers.

Each crowd would take more memory than the server is allowed, if it could. An ordinary caller is still served.
"""

import asyncio
import gzip
import json

import pytest

from cqnode.node.api.crowd import MAX_CONNECTIONS
from support.http import Api
from support.lessons import lesson
from support.sockets import HEALTH, head, post
from support.waiting import eventually

UPLOAD_BYTES = 1_000_000
LOGIN = head("POST", "/auth/login", Content_Length=UPLOAD_BYTES)


@pytest.mark.parametrize("server", ["plain", "tls"], indirect=True)
async def test_more_stalled_callers_than_there_is_room_for(server, wires):
    unfinished = [b"\x16\x03\x01"] if server.trust else [HEALTH[:-2], post("/auth/login", {})[:-1]]
    before = server.open_files()
    for number in range(MAX_CONNECTIONS + 500):
        await wires.open(server.url, unfinished[number % len(unfinished)] if number % 3 else b"")
    await eventually(lambda: server.open_files() > 256)
    await server.assert_serves()
    assert server.open_files() < before + MAX_CONNECTIONS + 50

    wires.close()
    await eventually(lambda: server.open_files() < before + 10)


async def test_heavy_callers(server, wires):
    unfinished = LOGIN + b" " * (UPLOAD_BYTES - 1)
    headers = head("GET", "/health", **{f"H{number}": "x" * 8000 for number in range(120)})[:-2]
    bomb = gzip.compress(bytes(30_000_000), compresslevel=1)
    compressed = head("POST", "/auth/login", Content_Length=len(bomb), Content_Encoding="gzip") + bomb
    nested = LOGIN + b"[" * UPLOAD_BYTES
    for sent, count in ((unfinished, 300), (headers, 300), (compressed, 20), (nested, 20)):
        with wires:
            for _ in range(count):
                await wires.open(server.url, sent)
            await server.assert_serves()


async def test_replies_that_are_never_read(server, wires):
    """The first 150 ask at once. Each of the rest speaks again, as if it had read."""
    query = head("GET", "/knowledge?domains=large&limit=50", server.key)
    crowd = [await wires.open(server.url) for _ in range(150)]
    for wire in crowd:
        await wire.send(query)
    await server.assert_serves()
    for _ in range(150):
        wire = await wires.open(server.url, query)
        await wire.receive()
        await wire.send(b"G")
    await server.assert_serves()


async def test_idle_connections_that_once_carried_a_large_request(server, wires):
    for _ in range(300):
        wire = await wires.open(server.url, LOGIN + b"]" * UPLOAD_BYTES)
        assert (await wire.receive()).startswith(b"HTTP/1.1 422")
    await server.assert_serves()


async def test_bodies_that_swell_when_they_are_parsed(server, wires, http):
    swelling = lesson(ignored=[[]] * 240_000)
    parcel = {"key": "a", "kind": "propose", "unit_id": "ku_" + "1" * 32, "body": swelling}
    delivery = post("/outbox/deliveries", {"parcels": [parcel]}, server.key)
    crowd = [await wires.open(server.url, delivery[:-1]) for _ in range(16)]
    for wire in crowd:
        await wire.send(delivery[-1:])
    assert {(await wire.receive())[:12] for wire in crowd} == {b"HTTP/1.1 200"}
    key = {"Authorization": f"Bearer {server.key}"}
    async with http.post(f"{server.url}/mcp", json=swelling, headers=key) as reply:
        assert reply.status == 413
    await server.assert_serves()


async def test_a_thousand_long_polls_under_writes(server, http):
    agent, heard = Api(http, server.url, server.key), []

    async def page_after(cursor, wait_seconds=50):
        request = {"organisations": [server.org], "cursor": cursor, "wait_seconds": wait_seconds}
        answer = await agent.post("/federation/feed", request)
        assert answer.status == 200
        return json.loads(answer.body.partition(b"\n")[0])

    async def follow(cursor):
        heard.append(await page_after(cursor))

    cursor = (await page_after("", wait_seconds=0))["cursor"]
    [unit_id] = await agent.found("small")
    async with asyncio.TaskGroup() as polls:
        for _ in range(1000):
            polls.create_task(follow(cursor))
        await eventually(lambda: server.open_files() > 1000)
        for _ in range(3):
            await agent.confirm(unit_id)
        answered_before_the_writes = len(heard)
        await server.assert_serves()

    assert answered_before_the_writes < 500
    assert all(page["records"] for page in heard)
