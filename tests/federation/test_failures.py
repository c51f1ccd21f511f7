"""Old disks, crashes, full disks and wrong clocks."""

import asyncio
import resource
import shutil
import sys
from types import SimpleNamespace

import pytest

from cqnode.node.accounts.api_keys import KeyRequest, create_key
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import add_user
from cqnode.node.federation import pairing
from support.commands import COMMAND, environment
from support.homes import error_from, peer_of, served, serves
from support.http import Api
from support.signers import id_of
from support.waiting import eventually

# Runs the command that follows it, with the clock a year behind.
A_YEAR_BEHIND = (
    sys.executable,
    "-c",
    """
import runpy, sys, time
real = time.time_ns
time.time_ns = lambda: real() - 365 * 86400 * 10**9
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
""",
)


@pytest.fixture
def on_disk(engine):
    if engine.name != "sqlite":
        pytest.skip("the home folder does not hold the database")


async def test_a_source_rolled_back_to_an_old_disk_makes_nobody_skip_and_relearns(
    on_disk, partners, tmp_path
):
    acme, globex = partners
    kept, withdrawn = await acme.published(), await acme.published()
    await eventually(globex.agent.unit, withdrawn)
    await acme.stop()
    shutil.copytree(acme.home, tmp_path / "old disk")
    await acme.start()
    lost = [await acme.published() for _ in range(3)]
    await acme.admin.decide(withdrawn, "retract")
    await eventually(globex.agent.lacks, withdrawn)

    await globex.stop()
    await acme.stop()
    shutil.rmtree(acme.home)
    (tmp_path / "old disk").rename(acme.home)
    await acme.start()
    assert await acme.agent.unit(withdrawn)
    new = [await acme.published() for _ in range(6)]  # These take the places of the lost ones, and more.

    await globex.start()
    await eventually(acme.agent.lacks, withdrawn)
    await eventually(serves, globex.node, *new)
    assert await served(acme.node) == await served(globex.node) == dict.fromkeys([kept, *lost, *new], 50)


async def test_a_node_killed_in_mid_page_loses_and_repeats_nothing(
    start_server, start_peer, open_home, tmp_path
):
    node, peer = await open_home(tmp_path / "acme"), await start_peer("globex")
    peer.offer(*(units := [peer.unit() for _ in range(3000)]))
    await peer.pair_with(SimpleNamespace(node=node))
    honestly, asked = peer.answer, asyncio.Queue()

    async def watched(request):
        asked.put_nowait(None)
        return await honestly(request)

    peer.answer = watched
    for delay in (0.03, 0.15):
        server = await start_server("acme")
        for _ in range(2):
            await asked.get()
        await asyncio.sleep(delay)
        server.kill()
        [row] = await node.store.read.peers.all()
        assert row.received == int(row.cursor or 0)
        assert (await served(node)).keys() == set(map(id_of, units[: max(row.received - 1, 0)]))
        asked = asyncio.Queue()

    await start_server("acme")
    await peer.deliver()
    assert (await served(node)).keys() == set(map(id_of, units))
    assert (await peer_of(node, "globex"))["records_received"] == len(units) + 1


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
async def test_a_node_with_a_full_disk_goes_on_answering_and_catches_up(
    on_disk, start_server, start_peer, open_home, http
):
    server = await start_server("acme")
    node = await open_home(server.home)
    peer = await start_peer("globex", SimpleNamespace(node=node))
    await peer.deliver(first := peer.unit())

    room = (server.home / "cqnode.db-wal").stat().st_size + 50_000
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    peer.offer(*(units := [peer.unit() for _ in range(400)]))
    await eventually(lambda: "cannot pull from" in server.log)
    assert await Api(http, server.url).found("testing") == [id_of(first)]

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await peer.deliver()
    assert await serves(node, *map(id_of, units))
    assert await error_from(node, "globex") is None
    assert "Traceback" not in server.log


async def test_offices_whose_clocks_are_a_year_apart_agree_and_the_later_decision_holds(
    site, start_server, start_peer, open_home, http
):
    slow = await start_server("slow", prefix=A_YEAR_BEHIND)
    node = await open_home(slow.home)
    invite = await pairing.invite(site.node, OPERATOR, pairing.Inviting(same_org=True))
    await pairing.join(node, OPERATOR, invite, pairing.Joining())
    await add_user(node, OPERATOR, "agent", Role.MEMBER, None)
    key = await create_key(node, OPERATOR, "agent", KeyRequest(name="test", ttl="1d"))
    agent = Api(http, slow.url, key["token"])

    async def on_slow(*arguments):
        process = await asyncio.create_subprocess_exec(
            *A_YEAR_BEHIND, COMMAND, *arguments, env=environment(CQNODE_HOME=slow.home)
        )
        assert await process.wait() == 0

    peer = await start_peer("globex", site)
    await peer.deliver(theirs := peer.unit())
    await site.cli("block", id_of(theirs))
    unit_id = await site.published()
    await site.agent.confirm(unit_id)
    await eventually(agent.has_confidence, unit_id, 0.6)
    assert await agent.lacks(id_of(theirs))

    await on_slow("block", "--undo", id_of(theirs))
    await agent.flag(unit_id)
    await eventually(site.agent.has_confidence, unit_id, 0.45)
    assert await site.agent.unit(id_of(theirs))
    await on_slow("retract", unit_id)
    await eventually(site.agent.lacks, unit_id)
    assert "clock is 365d behind ours" in (await site.cli("doctor")).out
