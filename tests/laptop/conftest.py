import os
from contextlib import AsyncExitStack

import pytest

from cqnode.node.client import AsyncClient
from support.relays import PlainServer, Relay


@pytest.fixture(autouse=True)
def without_the_developers_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("CQ_", "CQNODE_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
async def relay(site, http):
    relay = await Relay(http, site).start()
    yield relay
    await relay.stop()


@pytest.fixture
async def plain():
    server = await PlainServer().start()
    yield server
    await server.stop()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "laptop"


@pytest.fixture
async def open_client(home):
    async with AsyncExitStack() as stack:

        async def open_one(folder=home, **options):
            return await stack.enter_async_context(AsyncClient(folder, **options))

        yield open_one


@pytest.fixture
async def live(site, relay, open_client):
    """A laptop that has only an address and a key."""
    return await open_client(addr=relay.url, api_key=site.agent.token)


@pytest.fixture
async def connected(site, relay, open_client):
    """A laptop with a replica."""
    client = await open_client()
    await client.connect(relay.url, site.agent.token)
    assert (await client.sync()).error is None
    return client


@pytest.fixture(params=["live", "connected"])
async def laptop(request, site, relay, open_client):
    """Each of the two."""
    if request.param == "live":
        return await open_client(addr=relay.url, api_key=site.agent.token)
    client = await open_client()
    await client.connect(relay.url, site.agent.token)
    await client.sync()
    return client
