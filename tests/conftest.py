import aiohttp
import pytest
from hypothesis import HealthCheck, settings

from support.commands import Server
from support.engines import OnPostgres, OnSqlite
from support.nodes import Site
from support.peers import SimulatedPeer
from support.postgres import Cluster

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

ENGINES = ("sqlite", "postgres")


def pytest_addoption(parser):
    parser.addoption("--engine", choices=ENGINES, default="sqlite", help="The database under every node.")


def pytest_configure(config):
    config.addinivalue_line("markers", "both_engines: run on SQLite and on PostgreSQL, whatever --engine is")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_engines"):
        metafunc.parametrize("engine", ENGINES, indirect=True)


@pytest.fixture(scope="session")
def postgres():
    """`postgres.new_database()` gives the URL of an empty database."""
    cluster = Cluster("-c", "fsync=off", "-c", "max_connections=400", "-c", "shared_buffers=32MB")
    yield cluster
    cluster.remove()


@pytest.fixture
def engine(request):
    if getattr(request, "param", request.config.getoption("engine")) == "sqlite":
        return OnSqlite()
    return OnPostgres(request.getfixturevalue("postgres"))


@pytest.fixture
async def http():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield session


@pytest.fixture
async def start_site(tmp_path, http, engine):
    """Start a node in this process: `await start_site("acme", anonymous_read="none")`.

    `on` chooses its engine. `like` makes it a second server of a node on PostgreSQL.
    """
    sites = []

    async def start(name, on=engine, like=None, **settings):
        home = tmp_path / name
        if like:
            on.settle(home, on.url(like.home))
            name = like.settings["name"]
        sites.append(Site(http, home, like, **{"name": name} | on.settle(home) | settings))
        return await sites[-1].start()

    yield start
    for site in sites:
        await site.stop()


@pytest.fixture
async def site(start_site):
    return await start_site("acme")


@pytest.fixture
async def start_peer():
    """Start a simulated peer, paired with `site` if one is given."""
    peers = []

    async def start(name, site=None):
        peers.append(peer := await SimulatedPeer(name).start())
        return await peer.pair_with(site) if site else peer

    yield start
    for peer in peers:
        await peer.stop()


@pytest.fixture
def start_server(tmp_path, engine):
    """Start `cqnode serve` in a process of its own, on the home folder `tmp_path / name`."""
    servers = []

    async def start(name, *arguments, on=engine, **options):
        on.settle(tmp_path / name)
        servers.append(Server(tmp_path / name, "--name", name, *arguments, **options))
        return await servers[-1].ready()

    yield start
    for server in servers:
        server.kill()
