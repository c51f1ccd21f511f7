"""A real server, with its real limits and a cap on memory and processor time, under crowds of bad callers.

Each crowd would take more than the cap if the node let it. All the while, an ordinary caller is served.
"""

import asyncio
import gzip
import json
import re
import ssl
import sys
from pathlib import Path

import aiohttp
import pytest

from cqnode.node.api.crowd import MAX_CONNECTIONS
from support.certificates import issue
from support.commands import Server, cqnode
from support.http import Api
from support.lessons import lesson, write_lines
from support.sockets import HEALTH, head, post
from support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and needs Linux's ulimit -d")

PEAK_MEGABYTES = 400
CAPPED = ("sh", "-c", 'ulimit -S -n 256; ulimit -d 700000; ulimit -t 120; exec "$@"', "sh")


@pytest.fixture(scope="module", autouse=True)
def room_for_our_own_ends():
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 2 * MAX_CONNECTIONS:
        pytest.skip(f"needs a hard limit of {2 * MAX_CONNECTIONS} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


class Capped(Server):
    def open_files(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    async def assert_serves(self, **options):
        """On connections of its own, as a newcomer would have."""
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(**options)) as http:
            agent = Api(http, self.url, self.key)
            await agent.propose()
            await agent.confirm((await agent.found("small"))[0])
        peak_kilobytes = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        assert int(peak_kilobytes) < PEAK_MEGABYTES * 1024
        assert "level=error" not in self.log


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A home folder in which one query has an answer of over a megabyte, a key, and its organisation."""
    home = tmp_path_factory.mktemp("crowds") / "home"
    units = [lesson(domains=["large"], detail="語" * 8000) for _ in range(50)] + [lesson(domains=["small"])]

    async def prepare():
        await cqnode(home, "import", write_lines(home.with_name("units.jsonl"), units), "--approve")
        await cqnode(home, "user", "add", "agent", "--role", "member")
        key = await cqnode(home, "key", "create", "agent", "--name", "test", "--ttl", "1d")
        return (
            home,
            key.out.strip(),
            (await cqnode(home, "identity", "show", "--json")).json["organisation_id"],
        )

    return asyncio.run(prepare())


@pytest.fixture
async def server(prepared, request, tmp_path):
    home, key, org = prepared
    files = issue(tmp_path / "tls") if getattr(request, "param", "") == "tls" else {}
    variables = {f"CQNODE_{name.upper()}": path for name, path in files.items()}
    started = Capped(home, prefix=CAPPED, env=variables | {"CQNODE_REPEAT_VOTE_WINDOW": 0})
    started.key, started.org = key, org
    started.trust = {"ssl": ssl.create_default_context(cafile=files["tls_certificate"])} if files else {}
    try:
        yield await started.ready()
    finally:
        started.kill()


@pytest.mark.parametrize("server", ["plain", "tls"], indirect=True)
async def test_more_stalled_callers_than_there_is_room_for(server, wires):
    unfinished = [b"\x16\x03\x01"] if server.trust else [HEALTH[:-2], post("/auth/login", {})[:-1]]
    before = server.open_files()
    for number in range(MAX_CONNECTIONS + 500):
        await wires.open(server.url, unfinished[number % len(unfinished)] if number % 3 else b"")
    await server.assert_serves(**server.trust)
    assert 256 < server.open_files() < before + MAX_CONNECTIONS + 50

    wires.close()
    await eventually(lambda: server.open_files() < before + 10)


async def test_heavy_callers(server, wires):
    upload = head("POST", "/auth/login", Content_Length=1_000_001) + b" " * 1_000_000
    headers = head("GET", "/health", **{f"H{number}": "x" * 8000 for number in range(120)})[:-2]
    bomb = gzip.compress(bytes(100_000_000), compresslevel=1)
    compressed = head("POST", "/auth/login", Content_Length=len(bomb), Content_Encoding="gzip") + bomb
    nested = head("POST", "/auth/login", Content_Length=1_000_000) + b"[" * 1_000_000
    for sent, count in ((upload, 750), (headers, 750), (compressed, 50), (nested, 50)):
        with wires:
            for _ in range(count):
                await wires.open(server.url, sent)
            await server.assert_serves()


async def test_replies_that_are_never_read(server, wires):
    """Each asks several times, since the kernel holds the first megabytes for the node."""
    query = head("GET", "/knowledge?domains=large&limit=50", server.key)
    for _ in range(600):
        wire = await wires.open(server.url, query * 4)
    await eventually(wire.has_news)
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
