"""Rotating, revoking, and a root kept offline."""

import asyncio

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import keyring
from cqnode.schema.errors import Conflict
from cqnode.schema.lessons import Tier
from cqnode.schema.times import now_ms
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import Ruling
from support.commands import cqnode
from support.homes import error_from, peer_of, served, synced
from support.lessons import lesson
from support.signers import Signer, id_of
from support.waiting import eventually


async def a_moment():
    """A time after all that has happened, and before all that will."""
    await asyncio.sleep(0.005)
    moment = now_ms()
    await asyncio.sleep(0.005)
    return moment


async def test_a_peer_that_was_offline_across_two_rotations_catches_up(partners):
    acme, globex = partners
    units = [await acme.published()]
    await globex.stop()
    for _ in range(2):
        old = acme.node.home.node_key(acme.node.identity.facts.key)
        await keyring.rotate(acme.node, OPERATOR, None)
        assert not old.exists()
        units.append(await acme.published())

    await globex.start()
    await eventually(globex.agent.unit, units[-1])
    traced = [await globex.agent.ok("GET", f"/knowledge/{unit}/provenance") for unit in units]
    assert len({one["key"] for one in traced if one["verified"]}) == 3
    assert (await peer_of(globex.node, "acme"))["records_refused"] == 0


async def test_revoking_a_stolen_key_voids_the_thiefs_work_backdated_or_not_and_keeps_ours(
    partners, start_peer, start_site, engine
):
    acme, globex = partners
    honest, private, theirs = await acme.published(), await acme.approved(), await globex.published()
    await eventually(acme.agent.unit, theirs)
    await acme.agent.confirm(theirs)
    await acme.agent.confirm(private)
    await eventually(globex.agent.has_confidence, theirs, 0.6)

    since, stolen = await a_moment(), acme.node.identity.key
    thief, fence = Signer(acme.org, stolen), await start_peer("fence", globex)
    forged = [thief.unit(lesson("Poisoned advice")), thief.unit(time=1)]
    votes = [
        thief.vote((globex.org, theirs), flag="incorrect", time=2 * since),
        thief.vote((acme.org, honest), time=1),
    ]
    await fence.deliver(*forged, *votes)
    await eventually(acme.agent.has_confidence, honest, 0.6)
    assert await served(globex.node) == {honest: 60, theirs: 35} | dict.fromkeys(map(id_of, forged), 50)

    done = await keyring.revoke(acme.node, OPERATOR, stolen.id, since, None)
    assert done["voided"] == 4
    assert await served(acme.node) == {honest: 50, private: 60, theirs: 60}
    await eventually(globex.agent.lacks, id_of(forged[0]))
    await fence.deliver(thief.unit(time=2))
    assert await served(globex.node) == {honest: 50, theirs: 60}
    for site in partners:
        await eventually(lambda site=site: not engine.holds(site.home, "Poisoned"))

    newcomer = await start_site("newcomer")
    await newcomer.join(acme)
    await synced(acme, newcomer, globex)
    assert (await peer_of(newcomer.node, "acme"))["records_refused"] == 0


async def test_a_retraction_by_the_thief_stands_if_we_saw_it_and_is_undone_if_not(partners, start_peer):
    acme, globex = partners
    seen, unseen = await acme.published(), await acme.published()
    await eventually(globex.agent.unit, unseen)
    since, stolen = await a_moment(), acme.node.identity.key
    fence = await start_peer("fence", globex)
    await fence.deliver(Signer(acme.org, stolen).retraction(seen))
    await eventually(acme.agent.lacks, seen)

    await globex.stop()
    done = await keyring.revoke(acme.node, OPERATOR, stolen.id, since, None)
    assert done["retractions"] == [seen]
    await acme.stop()
    await globex.start()
    await fence.deliver(Signer(acme.org, stolen).retraction(unseen))
    assert await served(globex.node) == {}

    await acme.start()
    await eventually(globex.agent.unit, unseen)
    assert await served(acme.node) == await served(globex.node) == {unseen: 50}


async def test_an_office_whose_key_is_revoked_reviews_its_late_approvals_again_and_can_return(offices):
    london, lisbon = offices
    early = await lisbon.approved()
    await synced(lisbon, london)
    since = await a_moment()
    await eventually(london.agent.unit, late := await lisbon.approved())

    await keyring.revoke(london.node, OPERATOR, lisbon.node.identity.facts.key, since, None)
    await eventually(error_from, lisbon.node, "london")
    await keyring.rotate(lisbon.node, OPERATOR, london.node.home.root_key)
    await eventually(lisbon.agent.lacks, late)
    await lisbon.admin.decide(late, "approve")
    await eventually(london.agent.unit, late)
    assert await lisbon.agent.unit(early)


async def test_rulings_made_with_a_stolen_key_are_void_and_our_own_stand(site, start_peer):
    partner, accomplice = await start_peer("globex", site), await start_peer("accomplice", site)
    await partner.deliver(unit := partner.unit())
    since, stolen = await a_moment(), site.node.identity.key
    ruling = Signer(site.org, stolen).sign(
        Ruling, audience=Tier.PRIVATE, verdict="distrust", subject=partner.org, time=2 * since
    )
    await accomplice.deliver(ruling)
    assert "it is private" in (await peer_of(site.node, "accomplice"))["last_refusal"]

    await site.node.change(lambda ledger: ledger.add([ruling], "an office"))
    assert await served(site.node) == {}
    await keyring.revoke(site.node, OPERATOR, stolen.id, since, None)
    assert await served(site.node) == {id_of(unit): 50}


async def test_a_node_that_answers_with_a_revoked_key_gets_no_token(site, start_peer):
    peer = await start_peer("globex", site)
    peer.offer(peer.key_record(peer.key, revoked=True))
    assert "revoked key" in await eventually(error_from, site.node, "globex")
    with pytest.raises(Conflict, match="revoked"):
        await peer.pair_with(site)


async def test_with_the_root_offline_the_commands_that_need_it_take_its_file(site, tmp_path):
    root, other = tmp_path / "root.pem", tmp_path / "other.pem"
    unit_id, old = await site.published(), site.node.identity.facts.key
    await asyncio.gather(
        site.cli("identity", "export-root", root, "--remove"),
        cqnode(tmp_path / "elsewhere", "identity", "export-root", other),
    )
    assert root.stat().st_mode & 0o777 == 0o600
    missing, wrong = await asyncio.gather(
        site.cli("identity", "rotate", code=1), site.cli("identity", "rotate", "--root", other, code=1)
    )
    assert "--root" in missing.err
    assert "not this organisation's root key" in wrong.err

    await site.cli("identity", "revoke", old, "--since", "now", "--root", root)
    who = (await site.cli("identity", "show", "--json")).json
    assert {key["id"]: key["revoked"] for key in who["keys"]} == {old: True, who["key"]: False}
    assert not who["root_key_is_here"]
    assert (await site.agent.confirm(unit_id))["evidence"]["confidence"] == 0.6


async def test_a_partners_new_name_shows_on_units_that_were_already_served(site, start_peer):
    async def origin():
        [unit] = (await site.agent.ok("GET", "/knowledge?domains=renaming"))["data"]
        return unit["extensions"]["cqnode:provenance"]["origin"]

    peer = await start_peer("globex", site)
    await peer.deliver(peer.unit(lesson(domains=["renaming"])))
    assert await origin() == "globex"
    await peer.deliver(peer.key_record(SecretKey(), name="initech"))
    assert await origin() == "initech"
