"""Each limit on a connection, made small so that a test reaches it quickly."""

import asyncio
import contextlib
import io
import json
import logging
import re
import ssl

import pytest
from yarl import URL

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.api import connection, crowd, listener
from cqnode.node.api.connection import MAX_HEADERS, MAX_LINE_BYTES
from cqnode.node.api.routing import MAX_BODY_BYTES
from cqnode.node.knowledge import proposing, reviewing
from cqnode.schema.lessons import Proposal
from support.certificates import issue
from support.lessons import lesson
from support.sockets import HEALTH, head, post
from support.waiting import eventually

ROOM = 16


@pytest.fixture
async def small_site(start_site, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", ROOM)
    return await start_site("acme")


@pytest.mark.parametrize(
    ("limit", "sent", "statuses"),
    [
        ("FIRST_REQUEST_SECONDS", b"", []),
        ("FIRST_REQUEST_SECONDS", HEALTH[:-2], [b"408"]),
        ("BODY_SECONDS", head("POST", "/auth/login", Content_Length=9) + b"{", [b"408"]),
        ("IDLE_SECONDS", HEALTH, [b"200"]),
    ],
    ids=["silent", "headers", "body", "idle"],
)
async def test_a_caller_that_stalls_is_hung_up_on(site, wires, monkeypatch, limit, sent, statuses):
    for name in ("FIRST_REQUEST_SECONDS", "BODY_SECONDS", "IDLE_SECONDS"):
        monkeypatch.setattr(connection, name, 0.2 if name == limit else 3600)
    replies = await (await wires.open(site.url, sent)).to_the_end()
    assert [reply[:3] for reply in replies.split(b"HTTP/1.1 ")[1:]] == statuses


async def test_a_trickle_of_headers_buys_no_more_time(site, wires, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_REQUEST_SECONDS", 0.2)
    wire = await wires.open(site.url, HEALTH[:-2] + b"Slow: ")
    while not wire.has_news():
        await wire.send(b"x")
        await asyncio.sleep(0.05)
    assert b"HTTP/1.1 400" not in await wire.to_the_end()


async def test_a_long_poll_outlasts_the_time_allowed_for_stalling(site, wires, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_REQUEST_SECONDS", 1)
    poll = post("/federation/feed", {"organisations": [], "wait_seconds": 2}, site.agent.token)
    assert (await (await wires.open(site.url, poll)).receive()).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    "sent",
    [
        b"secret words\r\n\r\n",
        head("GET", "/knowledge?q=secret" + "x" * MAX_LINE_BYTES),
        head("GET", "/health", Long="secret" + "x" * MAX_LINE_BYTES),
        head("GET", "/health", **{f"H{number}": "secret" for number in range(MAX_HEADERS + 1)}),
    ],
    ids=["not HTTP", "long address", "long header", "many headers"],
)
async def test_a_malformed_request_is_told_the_limits_and_is_not_quoted(site, wires, caplog, sent):
    reply = await (await wires.open(site.url, sent)).to_the_end()
    assert b" 400 " in reply and b'{"detail":"Send valid HTTP' in reply and b"secret" not in reply
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


async def test_a_body_may_be_as_long_as_the_limit_and_no_longer(site):
    for size, status in ((MAX_BODY_BYTES, 200), (MAX_BODY_BYTES + 1, 413)):
        body = b'{"unit_ids": []}'.ljust(size)
        assert (await site.agent.post("/outbox/verdicts", data=io.BytesIO(body))).status == status


async def test_a_newcomer_takes_the_place_of_whoever_has_stalled_longest(small_site, wires):
    stalled = [await wires.open(small_site.url) for _ in range(ROOM)]
    assert (await small_site.anonymous.get("/health")).status == 200
    await eventually(stalled[0].has_news)
    assert not any(wire.has_news() for wire in stalled[1:])


async def test_with_every_place_at_work_callers_get_503_until_it_eases(small_site, wires):
    site, writer_is_free = small_site, asyncio.Event()
    await site.agent.ok("GET", "/outbox/account")
    blocking = asyncio.create_task(site.node.store.write(lambda _: writer_is_free.wait()))
    writes = []
    try:
        while (answer := await site.anonymous.get("/health")).status == 200:
            assert len(writes) <= ROOM
            writes.append(await wires.open(site.url, post("/knowledge", lesson(), site.agent.token)))
            await asyncio.sleep(0.01)
    finally:
        writer_is_free.set()
    await blocking

    assert (answer.status, answer.headers["Retry-After"], answer.json) == (503, "1", {"detail": crowd.BUSY})
    taken = [(await wire.receive()).startswith(b"HTTP/1.1 201") for wire in writes]
    assert (await site.admin.ok("GET", "/review/queue"))["total"] == sum(taken) == ROOM * 7 // 8


async def test_long_polls_get_only_half_of_the_places(small_site, wires):
    poll = post("/federation/feed", {"organisations": [], "wait_seconds": 50}, small_site.agent.token)
    await small_site.agent.ok("GET", "/outbox/account")
    polls = [await wires.open(small_site.url, poll) for _ in range(ROOM - 2)]
    await eventually(lambda: sum(not wire.has_news() for wire in polls) == ROOM // 2)

    assert {(await wire.receive())[:12] for wire in polls if wire.has_news()} == {b"HTTP/1.1 503"}
    await small_site.agent.ok("POST", "/federation/feed", json={"organisations": []})
    await small_site.agent.propose()


async def test_only_those_who_hold_much_give_way_when_memory_is_short(site, wires, monkeypatch):
    monkeypatch.setattr(crowd, "MAX_HELD_BYTES", 250_000)
    modest = await wires.open(site.url, HEALTH[:-2])
    upload = head("POST", "/auth/login", Content_Length=100_001) + b" " * 100_000
    greedy = [await wires.open(site.url, upload) for _ in range(3)]

    [dropped] = await eventually(lambda: [wire for wire in greedy if wire.has_news()])
    assert (await dropped.receive()).startswith(b"HTTP/1.1 503")
    await modest.send(b"\r\n")
    assert (await modest.receive()).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("is_secure", [False, True], ids=["plain", "tls"])
async def test_large_replies_arrive_whole_and_then_are_held_no_more(
    start_site, tmp_path, monkeypatch, is_secure
):
    monkeypatch.setattr(crowd, "MAX_HELD_BYTES", 600_000)
    monkeypatch.setattr(connection, "IDLE_SECONDS", 3600)
    files = issue(tmp_path / "tls") if is_secure else {}
    site = await start_site("acme", **files)
    for _ in range(10):
        unit_id = (await proposing.propose(site.node, OPERATOR, Proposal(**lesson(detail="語" * 8000))))["id"]
        await reviewing.approve(site.node, OPERATOR, unit_id, reviewing.Approving())

    trust = ssl.create_default_context(cafile=files["tls_certificate"]) if is_secure else None
    query = head("GET", "/knowledge?domains=testing&limit=10", site.agent.token)
    async with contextlib.AsyncExitStack() as stack:
        kept = []
        for _ in range(5):
            reader, writer = await asyncio.open_connection("127.0.0.1", URL(site.url).port, ssl=trust)
            stack.callback(writer.close)
            writer.write(query)
            length = re.search(rb"Content-Length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
            assert len(json.loads(await reader.readexactly(int(length)))["data"]) == 10
            if is_secure:
                assert await reader.read() == b""
            else:
                kept.append((reader, writer))
        for reader, writer in kept:
            writer.write(HEALTH)
            assert await reader.read(12) == b"HTTP/1.1 200"


async def test_a_few_requests_may_be_sent_ahead_and_a_heap_ends_the_connection(site, wires):
    last = head("GET", "/health", Connection="close")
    few = await wires.open(site.url, HEALTH * 5 + last)
    assert (await few.to_the_end()).count(b"200 OK") == 6

    poll = post("/federation/feed", {"organisations": [], "wait_seconds": 0.5}, site.agent.token)
    heap = await wires.open(site.url, poll + head("GET", "/health", Padding="x" * 8000) * 8 + last)
    assert (await heap.to_the_end()).count(b"200 OK") == 1
