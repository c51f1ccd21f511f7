"""A server that is killed, told to stop, or out of disk, under write load."""

import asyncio
import resource

import pytest

from cqnode.sync.feed import FEED_PATH, MAX_WAIT_SECONDS
from support.commands import cqnode
from support.engines import OnSqlite
from support.lessons import lesson, write_lines
from support.load import Load, acknowledged, agent_on, proposing
from support.waiting import LIMIT_SECONDS, eventually


def stored_ids(engine, home):
    return set(engine.sql(home, "SELECT id FROM units").split())


async def with_a_unit(server, http, tmp_path):
    agent = await agent_on(server, http)
    await cqnode(server.home, "import", write_lines(tmp_path / "one.jsonl", [lesson()]), "--approve")
    [unit_id] = await eventually(agent.found, "testing")
    return agent, unit_id


@pytest.mark.both_engines
async def test_kill_9_under_write_load_loses_no_acknowledged_write(start_server, engine, http, tmp_path):
    server = await start_server("acme", env={"CQNODE_REPEAT_VOTE_WINDOW": 0})
    agent, unit_id = await with_a_unit(server, http, tmp_path)

    async def confirm():
        return (await acknowledged(agent.post(f"/knowledge/{unit_id}/confirmations")))["evidence"]

    async with Load(proposing(agent)) as proposals, Load(confirm) as votes:
        await asyncio.gather(proposals.gains(200), votes.gains(200))
        server.kill()

    agent.url = (await start_server("acme")).url
    assert set(proposals.acknowledged) <= stored_ids(engine, server.home)
    confirmations = (await agent.unit(unit_id))["evidence"]["confirmations"]
    assert confirmations >= max(evidence["confirmations"] for evidence in votes.acknowledged) >= 200
    await agent.propose()


async def test_sigterm_finishes_writes_and_answers_a_long_poll(start_server, engine, http):
    server = await start_server("acme")
    agent = await agent_on(server, http)
    waiting = asyncio.create_task(
        agent.post(FEED_PATH, {"organisations": [], "wait_seconds": MAX_WAIT_SECONDS})
    )
    async with Load(proposing(agent)) as load:
        await load.gains(100)
        assert not waiting.done()
        server.process.terminate()
        assert await asyncio.to_thread(server.process.wait, LIMIT_SECONDS) == 0

    assert (await waiting).status == 200  # Had it waited on, the server would have cut it off.
    assert set(load.acknowledged) == stored_ids(engine, server.home)
    assert "level=error" not in server.log and "Traceback" not in server.log


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
async def test_a_full_disk_refuses_writes_serves_reads_and_recovers(start_server, http, tmp_path):
    """A limit on the size of files stands in for the disk, since it needs no privilege."""
    engine = OnSqlite()
    server = await start_server("acme", on=engine)
    agent, unit_id = await with_a_unit(server, http, tmp_path)
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    room = (server.home / "cqnode.db-wal").stat().st_size + 300_000
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))

    taken = {unit_id}
    while (answer := await agent.post("/knowledge", lesson())).status == 201:
        taken.add(answer.json["id"])
    assert answer.status == 503 and "Nothing was changed" in answer.json["detail"]
    assert await agent.found("testing") == await agent.found(q="observation") == [unit_id]
    assert (await agent.get("/knowledge/stats")).status == (await agent.get("/health")).status == 200

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
    taken.add(await agent.propose())
    assert stored_ids(engine, server.home) == taken
    assert engine.sql(server.home, "PRAGMA integrity_check") == "ok"
