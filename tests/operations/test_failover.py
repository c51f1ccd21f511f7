"""Two servers under write load, while one is killed and PostgreSQL crashes."""

import asyncio

import pytest

from support.engines import OnPostgres, OnSqlite
from support.http import Api
from support.lessons import lesson
from support.load import Load, acknowledged
from support.nodes import free_port
from support.postgres import PASSWORD, Cluster
from support.waiting import eventually


@pytest.fixture
def engine():
    cluster = Cluster()
    yield OnPostgres(cluster)
    cluster.remove()


def publishing(agent, admin):
    async def publish():
        unit_id = (await acknowledged(agent.post("/knowledge", lesson())))["id"]
        await acknowledged(admin.post(f"/review/{unit_id}/approve", {"publish": True}))
        return unit_id

    return publish


async def health_is(api, status):
    return (await api.get("/health")).status == status


async def test_nothing_acknowledged_is_lost_a_feed_skips_nothing_and_both_recover(
    site, engine, start_site, start_server, tmp_path
):
    partner = await start_site("globex", on=OnSqlite())
    await partner.join(site)
    engine.settle(tmp_path / "second", engine.url(site.home))
    public_url = {"CQNODE_PUBLIC_URL": site.url}
    server = await start_server("second", env=public_url | {"CQNODE_PORT": (port := free_port())})
    agent, admin = (
        Api(site.agent.session, f"http://127.0.0.1:{port}", one.token) for one in (site.agent, site.admin)
    )

    async with (
        Load(publishing(site.agent, site.admin), each=2) as here,
        Load(publishing(agent, admin), each=2) as there,
    ):
        await asyncio.gather(here.gains(20), there.gains(20))
        server.kill()
        await here.gains(20)
        server = await start_server("second", env=public_url | {"CQNODE_PORT": port})
        await there.gains(20)

        await asyncio.to_thread(engine.cluster.crash)
        for api in (site.agent, agent):
            await eventually(health_is, api, 503)
            assert (await api.post("/knowledge", lesson())).status == 503
        await asyncio.to_thread(engine.cluster.start)
        await asyncio.gather(here.gains(20), there.gains(20))

    published = set(engine.sql(site.home, "SELECT id FROM units WHERE tier = 'public'").split())
    assert {*here.acknowledged, *there.acknowledged} <= published

    async def serves_them_all(api):
        return (await api.get("/knowledge/stats")).json["total_count"] == len(published)

    for api in (site.agent, agent, partner.agent):
        await eventually(serves_them_all, api)
        assert await health_is(api, 200)
    await eventually(agent.unit, await partner.published())
    assert "following the database's changes again" in server.log
    assert server.log.count("cannot follow") == 1 and PASSWORD not in server.log
