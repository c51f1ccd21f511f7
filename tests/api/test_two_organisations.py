"""The main job, as admins and cq's own client do it."""

import asyncio

import cq

from support.commands import cqnode
from support.http import Api
from support.lessons import lesson, write_lines
from support.waiting import eventually


async def key_for(server):
    await cqnode(server.home, "user", "add", "agent", "--role", "member")
    return (await cqnode(server.home, "key", "create", "agent", "--name", "test", "--ttl", "1d")).out.strip()


async def test_a_partner_gets_public_units_confirms_one_and_loses_a_retracted_one(
    start_server, engine, http, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    acme, globex = await asyncio.gather(start_server("acme"), start_server("globex"))
    assert "cqnode user add NAME --role admin" in acme.log
    shared = write_lines(tmp_path / "shared.jsonl", [lesson("Vacuum after a bulk delete", ["sqlite"])])
    kept = write_lines(tmp_path / "kept.jsonl", [lesson("Billing runs on the old cluster", ["sqlite"])])
    await cqnode(acme.home, "import", shared, "--publish")
    await cqnode(acme.home, "import", kept, "--approve")

    invite = (await cqnode(acme.home, "peer", "invite")).out.strip()
    assert "Nothing private is shared" in (await cqnode(globex.home, "peer", "join", invite)).out
    key = await key_for(globex)
    await eventually(Api(http, globex.url, key).query, "sqlite")

    monkeypatch.setenv("CQ_API_KEY", key)
    with cq.Client(addr=globex.url, local_db_path=tmp_path / "local.db") as client:
        [unit] = client.query(["sqlite"]).units
        assert unit.insight.summary == "Vacuum after a bulk delete"
        assert unit.extensions["cqnode:provenance"]["origin"] == "acme"
        client.confirm(unit.id, tier=unit.tier)
    await eventually(Api(http, acme.url).has_confidence, unit.id, 0.6)

    [peer] = (await cqnode(globex.home, "peer", "list", "--json")).json
    assert (peer["name"], peer["units"], peer["last_error"]) == ("acme", 1, None)
    assert engine.holds(globex.home, "Vacuum after")
    await cqnode(acme.home, "retract", unit.id)
    await eventually(Api(http, globex.url, key).lacks, unit.id)
    await eventually(lambda: not engine.holds(globex.home, "Vacuum after"))
    assert not engine.holds(acme.home, "Vacuum after")
    assert not engine.holds(globex.home, "old cluster")
