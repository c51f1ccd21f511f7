"""Restoring over a home that has gone on since the backup."""

import pytest

from cqnode.node.accounts import api_keys, users
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.federation import keyring, peers
from cqnode.node.home import Home
from cqnode.schema.errors import Conflict
from cqnode.schema.times import LATEST_MS
from support.backups import back_up, restore_into
from support.commands import cqnode
from support.engines import OnSqlite
from support.lessons import lesson
from support.waiting import eventually


async def roll_back(site, file):
    await site.stop()
    restored = await restore_into(site.home, file, overwrite=True)
    await site.start()
    return restored


@pytest.mark.both_engines
async def test_a_home_is_never_overwritten_unasked_or_while_it_is_in_use(site):
    file = await back_up(site.home)
    later = await site.approved()
    with pytest.raises(Conflict, match="Stop every"):
        await restore_into(site.home, file, overwrite=True)
    await site.stop()
    refusal = (await cqnode(site.home, "restore", file, code=1)).err
    assert "already has the node acme" in refusal and "--overwrite" in refusal
    await site.start()
    assert await site.agent.unit(later)

    await roll_back(site, file)
    assert await site.agent.lacks(later)


@pytest.mark.both_engines
async def test_later_retractions_are_kept_with_their_text_erased(site, start_site, engine):
    partner = await start_site("globex")
    await partner.join(site)
    texts = [f"Wrong advice, the {which} kind" for which in ("published", "pending", "partner's", "later")]
    kept = await site.approved()
    ours = [await site.published(lesson(texts[0])), await site.agent.propose(lesson(texts[1]))]
    theirs = await partner.published(lesson(texts[2]))
    await eventually(site.agent.unit, theirs)
    file = await back_up(site.home)

    for unit_id in (*ours, await site.approved(lesson(texts[3]))):
        await site.admin.decide(unit_id, "retract")
    await partner.admin.decide(theirs, "retract")
    await eventually(site.agent.lacks, theirs)
    await partner.stop()

    assert (await roll_back(site, file))["kept"]["retracted_units"] == 4
    assert await site.agent.found("testing") == [kept]
    assert not engine.holds(site.home, "Wrong advice")
    for text in (texts[0], texts[1], texts[3]):
        assert "retracted" in (await site.agent.post("/knowledge", lesson(text))).json["detail"]


@pytest.mark.both_engines
async def test_a_later_revocation_of_the_nodes_key_is_kept_and_voids_only_what_it_did(site):
    unit_id = await site.published()
    await site.agent.confirm(unit_id)
    file, old_key = await back_up(site.home), site.node.identity.facts.key
    await keyring.revoke(site.node, OPERATOR, old_key, LATEST_MS, None)
    new_key = site.node.identity.facts.key

    assert (await roll_back(site, file))["kept"]["revoked_keys"] == 1
    assert not site.node.identity.trust.is_live(site.org, old_key)
    assert Home(site.home).node_keys() == [Home(site.home).node_key(new_key)]
    assert await site.anonymous.has_confidence(unit_id, 0.6)
    assert await site.anonymous.unit(await site.published())


@pytest.mark.both_engines
async def test_nobody_gets_back_access_that_was_taken_away(site, start_site):
    partner = await start_site("globex")
    await partner.join(site)
    theirs = await partner.published()
    await eventually(site.agent.unit, theirs)
    leaver, careless, demoted = (
        await site.member("lee"),
        await site.member("cam"),
        await site.signed_in("dee"),
    )
    file = await back_up(site.home)

    await users.remove_user(site.node, OPERATOR, "lee")
    await users.set_role(site.node, OPERATOR, "dee", Role.MEMBER)
    await api_keys.revoke_key(site.node, OPERATOR, careless.token.split(".")[2], None)
    await peers.remove_peer(site.node, OPERATOR, "globex")

    for _ in range(2):  # What the first restore kept must outlast the second.
        kept = (await roll_back(site, file))["kept"]
        assert (kept["changed_users"], kept["removed_peers"]) == (["dee", "lee"], ["globex"])
        statuses = [(await one.get("/knowledge/stats")).status for one in (leaver, careless, site.agent)]
        assert statuses == [401, 401, 200]
        assert (await demoted.get("/review/queue")).status == 403
        assert await site.agent.lacks(theirs)


async def test_a_newer_backup_over_an_older_copy_loses_nothing(site):
    older = await back_up(site.home, "older")
    newcomer, unit_id = await site.member("new"), await site.approved()
    await keyring.rotate(site.node, OPERATOR, None)
    newer = await back_up(site.home, "newer")
    await site.stop()
    site.home = site.home.with_name("standby")
    site.settings |= {"database_url": None}
    await restore_into(site.home, older)

    await roll_back(site, newer)
    assert await newcomer.unit(unit_id)
    assert await newcomer.unit(await site.approved())


async def test_another_organisations_keys_are_set_aside_not_destroyed(site, start_site):
    other = await start_site("globex")
    root = Home(other.home).root_key.read_bytes()
    await other.stop()
    restored = await restore_into(other.home, await back_up(site.home), overwrite=True)
    assert (restored["name"], restored["kept"]) == ("acme", None)
    [aside] = other.home.glob("replaced-*/root.pem")
    assert aside.read_bytes() == root != Home(other.home).root_key.read_bytes()


async def test_over_a_database_that_cannot_be_read_it_says_what_would_be_lost(start_site):
    site = await start_site("acme", on=OnSqlite())
    unit_id = await site.approved()
    file, database = await back_up(site.home), Home(site.home).database
    await site.stop()
    database.write_bytes(b"not a database any more" * 1000)
    with pytest.raises(Conflict, match=r"retractions and revocations cannot be kept.*move cqnode.db"):
        await restore_into(site.home, file, overwrite=True)

    database.unlink()
    with pytest.raises(Conflict, match="keys and no database"):
        await site.start()
    await roll_back(site, file)
    assert await site.agent.unit(unit_id)
