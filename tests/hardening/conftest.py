import asyncio
import re
import ssl
import sys
from pathlib import Path

import aiohttp
import pytest

from cqnode.node.accounts.api_keys import KeyRequest, create_key
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import add_user
from cqnode.node.api.crowd import MAX_CONNECTIONS
from cqnode.node.home import Home
from cqnode.node.node import Node
from support.certificates import issue
from support.commands import Server, cqnode
from support.console import PASSWORD
from support.http import Api
from support.lessons import lesson, write_lines
from support.sockets import Wires

PEAK_MEGABYTES = 350
CAPS = ("sh", "-c", 'ulimit -S -n 256; ulimit -d 700000; ulimit -t 120; exec "$@"', "sh")


class Capped(Server):
    def open_files(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    async def assert_serves(self):
        """On connections of its own, as a newcomer would have."""
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=self.trust or True)) as http:
            agent = Api(http, self.url, self.key)
            await agent.propose()
            await agent.confirm((await agent.found("small"))[0])
        peak_kilobytes = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]
        assert int(peak_kilobytes) < PEAK_MEGABYTES * 1024
        assert "level=error" not in self.log


@pytest.fixture
def wires():
    with Wires() as opened:
        yield opened


@pytest.fixture(scope="session")
def room_for_our_own_ends():
    if sys.platform != "linux":
        pytest.skip("reads /proc, and needs Linux's ulimit -d")
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < 2 * MAX_CONNECTIONS:
        pytest.skip(f"needs a hard limit of {2 * MAX_CONNECTIONS} open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


@pytest.fixture(scope="session")
def prepared(room_for_our_own_ends, tmp_path_factory):
    """A home folder in which one query has an answer of over a megabyte, a key, and its organisation."""
    home = tmp_path_factory.mktemp("capped") / "home"
    units = [lesson(domains=["large"], detail="語" * 8000) for _ in range(51)] + [lesson(domains=["small"])]

    async def prepare():
        await cqnode(home, "import", write_lines(home.with_name("units.jsonl"), units), "--approve")
        async with Node.open(Home(home)) as node:
            await add_user(node, OPERATOR, "admin", Role.ADMIN, PASSWORD)
            key = await create_key(node, OPERATOR, "admin", KeyRequest(name="test", ttl="1d"))
            return home, key["token"], node.identity.trust.us

    return asyncio.run(prepare())


@pytest.fixture
async def server(prepared, request, tmp_path):
    """`cqnode serve`, with a cap on its memory and processor time. Given "tls", it serves that."""
    home, key, org = prepared
    files = issue(tmp_path / "tls") if getattr(request, "param", "") == "tls" else {}
    variables = {f"CQNODE_{name.upper()}": path for name, path in files.items()}
    started = Capped(home, prefix=CAPS, env=variables | {"CQNODE_REPEAT_VOTE_WINDOW": 0})
    started.key, started.org = key, org
    started.trust = ssl.create_default_context(cafile=files["tls_certificate"]) if files else None
    try:
        yield await started.ready()
    finally:
        started.kill()
