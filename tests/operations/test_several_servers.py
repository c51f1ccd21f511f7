"""Several servers on one PostgreSQL are one node."""

import asyncio
import shutil

import pytest

from cqnode.node.accounts import users
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.sessions import MAX_ATTEMPTS_PER_ADDRESS
from cqnode.node.federation import keyring
from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.server import serving
from cqnode.node.settings import Settings
from cqnode.node.store.postgres.database import HEARTBEAT_SECONDS
from cqnode.schema.errors import Conflict
from cqnode.schema.fields import new_unit_id
from support.commands import cqnode
from support.engines import OnPostgres, OnSqlite
from support.lessons import lesson
from support.postgres import PASSWORD
from support.waiting import eventually


@pytest.fixture
def engine(postgres):
    return OnPostgres(postgres)


@pytest.fixture
async def twin(site, start_site):
    return await start_site("second", like=site)


async def test_each_server_serves_what_the_other_takes(site, twin, engine):
    assert twin.node.identity.facts.node == site.node.identity.facts.node
    unit_id = await site.agent.propose(lesson("Vacuum after a bulk delete"))
    await twin.admin.decide(unit_id, "approve")
    assert await eventually(lambda: site.agent.found(q="vacuum")) == [unit_id]
    await site.agent.confirm(unit_id)
    await eventually(twin.agent.has_confidence, unit_id, 0.6)

    assert engine.holds(site.home, "Vacuum after")
    await twin.admin.decide(unit_id, "retract")
    await site.node.store.catch_up()
    assert await site.agent.found("testing") == []
    assert not engine.holds(site.home, "Vacuum after")


async def test_of_two_decisions_at_once_on_two_servers_one_wins(site, twin):
    for _ in range(5):
        unit_id = await site.agent.propose()
        answers = await asyncio.gather(
            site.admin.post(f"/review/{unit_id}/approve"), twin.admin.post(f"/review/{unit_id}/reject")
        )
        assert sorted(answer.status for answer in answers) == [200, 409]


async def test_a_retry_that_reaches_the_other_server_changes_nothing(site, twin):
    await site.stop()
    await site.start(repeat_vote_window=0)
    body, key = lesson(), {"Idempotency-Key": new_unit_id()}
    twice = await asyncio.gather(*(one.agent.post("/knowledge", body, headers=key) for one in (site, twin)))
    [unit_id] = {answer.json["id"] for answer in twice}
    await site.admin.decide(unit_id, "approve")

    for one in (twin, site):
        await one.agent.ok("POST", f"/knowledge/{unit_id}/confirmations", headers=key)
    assert await site.agent.has_confidence(unit_id, 0.6)


async def test_sessions_and_throttling_hold_across_servers(site, twin):
    await users.add_user(site.node, OPERATOR, "rae", Role.REVIEWER, "a long enough password")
    login = {"username": "rae", "password": "a long enough password"}
    there = twin.anonymous.using((await site.anonymous.ok("POST", "/auth/login", json=login))["token"])
    assert (await there.get("/review/queue")).status == 200

    guesses = [one.anonymous for one in (site, twin)] * (MAX_ATTEMPTS_PER_ADDRESS // 2 + 1)
    answers = await asyncio.gather(*(api.post("/auth/login", login | {"password": "no"}) for api in guesses))
    assert sorted(answer.status for answer in answers) == [401] * MAX_ATTEMPTS_PER_ADDRESS + [429] * 2

    async def is_shut_out():
        return (await there.get("/review/queue")).status == 401

    await users.remove_user(site.node, OPERATOR, "rae")
    await eventually(is_shut_out)


async def test_a_rotation_reaches_every_server_and_no_key_is_legible_in_the_database(
    site, twin, start_site, engine
):
    partner = await start_site("globex", on=OnSqlite())
    await partner.join(site)
    new_key = await keyring.rotate(site.node, OPERATOR, None)
    await eventually(partner.agent.unit, await twin.published())

    homes = Home(site.home), Home(twin.home)
    assert [home.node_keys() for home in homes] == [[home.node_key(new_key)] for home in homes]
    assert not homes[1].root_key.exists()
    dump = engine.cluster.dump(engine.url(site.home))
    assert new_key in dump and "PRIVATE KEY" not in dump
    assert not any(path.read_text().splitlines()[1] in dump for path in homes[0].keys.glob("*.pem"))


async def test_a_server_needs_the_secret_which_is_a_file_unless_it_is_set(postgres, tmp_path):
    url = postgres.new_database()
    first, second = Home(tmp_path / "first"), Home(tmp_path / "second")

    async def signing_key(home, **given):
        settings = Settings(**{"database_url": url, "port": 0, "mdns": False} | given)
        async with Node.open(home, settings) as node, serving(node):
            return node.identity.key.id

    key = await signing_key(first)
    with pytest.raises(Conflict, match=r"lacks the secret.*database\.secret"):
        await signing_key(second)
    with pytest.raises(Conflict, match="does not open"):
        await signing_key(second, database_secret="x" * 32)
    shutil.copy(first.database_secret, second.database_secret)
    assert await signing_key(second) == key
    with pytest.raises(Conflict, match="set database_url"):
        await signing_key(second, database_url=None)


async def test_one_server_at_a_time_pulls_and_the_other_takes_over(site, twin, start_site):
    partner = await start_site("globex", on=OnSqlite())
    await site.join(partner)
    await eventually(twin.agent.unit, await partner.published())
    working = []

    async def work(name):
        working.append(name)
        await asyncio.Event().wait()

    for name, one in (("first", site), ("second", twin)):
        one.node.spawn(one.node.store.while_leased("test", lambda name=name: work(name)))
        await eventually(lambda: working)
    await eventually(twin.agent.unit, await partner.published())
    await asyncio.sleep(2 * HEARTBEAT_SECONDS)
    assert working == ["first"]

    await site.stop()
    await eventually(lambda: working == ["first", "second"])
    await eventually(twin.agent.unit, await partner.published())


async def test_names_sort_and_fold_as_on_sqlite_and_a_nul_stalls_nothing(site):
    for name in ("émile", "Émile", "Zed"):
        await users.add_user(site.node, OPERATOR, name, Role.MEMBER, None)
    listed = [user["username"] for user in await users.list_users(site.node, OPERATOR)]
    assert listed == ["admin", "agent", "Zed", "Émile", "émile"]
    assert (await site.node.store.read.users.named("ÉMILE")).name == "Émile"
    assert await site.node.store.read.units.with_ids(["ku_\0"]) == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://cqnode:{password}@/missing?host={folder}&port=5432", 'database "missing" does not'),
        ("postgresql://cqnode:{password}@/node?host={folder}&port=1", "that the database is running"),
        ("postgresql://cqnode:{password}/x@/node?host={folder}", "Percent-encode"),
        ("mysql://cqnode:{password}@/node", "must begin with postgresql://"),
    ],
)
async def test_a_bad_url_is_explained_without_its_password(postgres, tmp_path, url, cause):
    env = {"CQNODE_DATABASE_URL": url.format(password=PASSWORD, folder=postgres.folder)}
    refusal = (await cqnode(tmp_path, "user", "list", env=env, code=1)).err
    assert cause in refusal and PASSWORD not in refusal


async def test_config_show_hides_the_password(site):
    shown = (await site.cli("config", "show")).out
    assert "database_url" in shown and PASSWORD not in shown
