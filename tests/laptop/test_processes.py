"""Several processes, copied folders and crashes."""

import asyncio
import shutil

import pytest

from cqnode.node.client import AsyncClient
from support.commands import COMMAND, cqnode, environment
from support.laptops import proposed, states, waiting_at
from support.relays import on_deliveries


@pytest.fixture
async def backlog(start_site, relay, home):
    """300 proposals and a vote, queued for a node that would count a repeated vote."""
    site = relay.site = await start_site("counts-repeats", repeat_vote_window=0)
    served = await site.approved()
    await relay.stop()
    async with AsyncClient(home, addr=relay.url, api_key=site.agent.token) as client:
        await client.confirm(served)
        ids = await asyncio.gather(*(proposed(client, tier="local") for _ in range(300)))
        await client.share(*ids)
    await relay.start()

    async def arrived_once():
        return await waiting_at(site) == sorted(ids) and await site.agent.has_confidence(served, 0.6)

    return {"CQ_ADDR": relay.url, "CQ_API_KEY": site.agent.token}, arrived_once


async def test_two_processes_drain_at_once(backlog, home):
    env, arrived_once = backlog
    results = await asyncio.gather(*(cqnode(home, "drain", "--json", env=env) for _ in range(2)))
    assert sum(result.json["pushed"] for result in results) == 300
    assert await arrived_once()


async def test_a_home_is_copied_and_both_copies_drain(backlog, home, tmp_path, open_client):
    env, arrived_once = backlog
    homes = [home, shutil.copytree(home, tmp_path / "copy")]
    clients = [await open_client(one, addr=env["CQ_ADDR"], api_key=env["CQ_API_KEY"]) for one in homes]
    assert [report.pushed for report in await asyncio.gather(*(one.drain() for one in clients))] == [300, 300]
    assert await arrived_once()


async def test_a_drain_is_killed_after_the_node_has_committed_a_batch(backlog, relay, home, open_client):
    env, arrived_once = backlog

    async def kill_before_it_hears(request, forward):
        reply = await forward()
        process.kill()
        await process.wait()
        return reply

    relay.meddle = on_deliveries(kill_before_it_hears)
    process = await asyncio.create_subprocess_exec(COMMAND, "drain", env=environment(CQNODE_HOME=home, **env))
    assert await process.wait() != 0
    assert 0 < len(await waiting_at(relay.site)) < 300

    relay.meddle = None
    client = await open_client(addr=env["CQ_ADDR"], api_key=env["CQ_API_KEY"])
    await client.drain()
    assert await arrived_once()
    assert set((await states(client)).values()) == {"pending"}


async def test_a_server_that_ignores_retry_keys_gets_each_entry_once_from_two_drains(plain, open_client):
    await plain.stop()
    clients = [await open_client(addr=plain.url, api_key=plain.key) for _ in range(2)]
    for _ in range(10):
        await proposed(clients[0])
    await plain.start()
    await asyncio.gather(*(client.drain() for client in clients))
    assert len(plain.units) == 10
