import aiohttp
import pytest
from hypothesis import HealthCheck, settings

from support.commands import Server
from support.nodes import Site

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
async def start_site(tmp_path, http):
    """Start a node in this process: `await start_site("acme", anonymous_read="none")`."""
    sites = []

    async def start(name, **settings):
        sites.append(Site(http, tmp_path / name, name=name, **settings))
        return await sites[-1].start()

    yield start
    for site in sites:
        await site.stop()


@pytest.fixture
async def site(start_site):
    return await start_site("acme")


@pytest.fixture
def start_server(tmp_path):
    """Start `cqnode serve` in a process of its own, on the home folder `tmp_path / name`."""
    servers = []

    async def start(name, *arguments, **options):
        servers.append(Server(tmp_path / name, "--name", name, *arguments, **options))
        return await servers[-1].ready()

    yield start
    for server in servers:
        server.kill()
