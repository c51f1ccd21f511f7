"""Several nodes in one organisation."""

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import keyring, pairing
from cqnode.node.federation.pairing import Inviting, Joining
from cqnode.node.federation.peers import remove_peer
from cqnode.schema.errors import Conflict
from cqnode.schema.times import LATEST_MS
from support.homes import error_from, rule, served, synced
from support.lessons import lesson
from support.waiting import eventually


async def test_offices_serve_the_same_units_and_confidence_after_writing_apart(offices):
    london, lisbon = offices
    assert london.org == lisbon.org
    assert not lisbon.node.home.root_key.exists()
    unit_id = await london.approved(lesson(extensions={"acme:ticket": 7}))
    pending = await london.agent.propose()
    await eventually(lisbon.agent.unit, unit_id)

    await lisbon.stop()
    for number in range(7):
        await (await london.member(f"fan{number}")).confirm(unit_id)
    await london.stop()
    await lisbon.start()
    for number in range(2):
        await (await lisbon.member(f"critic{number}")).flag(unit_id)
    await london.start()

    for office in offices:
        await eventually(office.agent.has_confidence, unit_id, 0.7)
    assert await london.agent.unit(unit_id) == await lisbon.agent.unit(unit_id)
    assert (await lisbon.agent.unit(unit_id))["extensions"]["acme:ticket"] == 7
    assert await lisbon.anonymous.lacks(unit_id)
    assert await lisbon.node.store.read.units.get(pending) is None


async def test_one_offices_partners_and_rulings_are_the_others_too(offices, start_site):
    london, lisbon = offices
    globex = await start_site("globex")
    await globex.join(london)
    blocked, kept = await globex.published(), await globex.published()
    await eventually(lisbon.agent.unit, kept)
    await eventually(globex.agent.unit, await lisbon.published())

    await lisbon.cli("block", blocked)
    await eventually(london.agent.lacks, blocked)
    await rule(lisbon, "globex", "distrust")
    await eventually(london.agent.lacks, kept)


async def test_only_an_empty_node_becomes_an_office_and_only_with_the_root_key(offices, start_site):
    london, lisbon = offices
    busy = await start_site("busy")
    await busy.approved()
    with pytest.raises(Conflict, match="no units"):
        await busy.join(london, same_org=True)
    with pytest.raises(Conflict, match="root key"):
        await busy.join(lisbon, same_org=True)


async def test_a_removed_office_is_shut_out_by_every_other_and_its_work_stays(offices, start_site):
    london, lisbon = offices
    leeds = await start_site("leeds")
    await leeds.join(london, same_org=True)
    await synced(london, leeds, lisbon)
    invite = await pairing.invite(lisbon.node, OPERATOR, Inviting(same_org=True), london.node.home.root_key)
    await pairing.join(leeds.node, OPERATOR, invite, Joining())
    earlier = await lisbon.approved()
    await lisbon.agent.confirm(earlier)
    await synced(lisbon, london, leeds)

    await remove_peer(london.node, OPERATOR, "lisbon")
    await synced(london, leeds)
    secret, later = await leeds.approved(), await lisbon.approved()
    await synced(leeds, london)
    for name in ("london", "leeds"):
        await eventually(error_from, lisbon.node, name)
    assert await lisbon.agent.lacks(secret)
    for office in (london, leeds):
        units = await served(office.node)
        assert units[earlier] == 60
        assert later not in units


async def test_identity_show_names_the_office_that_has_each_key(offices):
    london, lisbon = offices
    keys = (await london.cli("identity", "show", "--json")).json["keys"]
    assert {key["node_name"]: key["id"] for key in keys} == {
        site.node.identity.name: site.node.identity.facts.key for site in (london, lisbon)
    }


async def test_who_approved_a_unit_is_not_forgotten_when_its_key_is_revoked(offices):
    london, lisbon = offices
    unit_id = await lisbon.approved()
    old = lisbon.node.identity.facts.key
    await keyring.rotate(lisbon.node, OPERATOR, london.node.home.root_key)
    await synced(lisbon, london)
    await lisbon.stop()
    await keyring.revoke(london.node, OPERATOR, old, LATEST_MS, None)

    await lisbon.start()
    await synced(london, lisbon)
    traced = await lisbon.admin.ok("GET", f"/knowledge/{unit_id}/provenance")
    assert (traced["key"], traced["reviewed_by"]) == (london.node.identity.facts.key, "admin")
