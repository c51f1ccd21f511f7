"""A retraction holds, whatever order things come in, and takes the text with it."""

import io

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation.bundles import export_bundle, import_bundle
from support.homes import rule, served, synced
from support.lessons import lesson, write_lines
from support.signers import id_of
from support.waiting import eventually

WORD = "xylophonic"


def marked(**more):
    return lesson(f"The {WORD} cache", detail=f"It is {WORD}. " * 100, action=f"Stay {WORD}.", **more)


async def test_the_text_leaves_every_file_of_every_home_that_synced(offices, start_site, engine):
    london, lisbon = offices
    relay, far = await start_site("relay"), await start_site("far")
    await relay.join(lisbon)
    await far.join(relay)
    await rule(far, london.org, "trust")
    sites = london, lisbon, relay, far
    unit_id = await london.published(marked(extensions={"acme:note": WORD}))
    for site in sites:
        await eventually(lambda site=site: site.agent.found(q=WORD))
        assert engine.holds(site.home, WORD)
    for site in (london, far):
        await site.agent.flag(unit_id, detail=f"Not {WORD} at all")

    await lisbon.admin.decide(unit_id, "retract")
    for site in sites:
        await eventually(site.agent.lacks, unit_id)
        await eventually(lambda site=site: not engine.holds(site.home, WORD[:7]))


async def test_a_retraction_that_comes_before_its_unit_holds_through_replay(site, start_peer, engine):
    peer = await start_peer("globex", site)
    unit = peer.unit(marked())
    await peer.deliver(peer.retraction(id_of(unit)))
    for replayed in (unit, unit, peer.unit(marked(), id_of(unit))):
        await peer.deliver(replayed, peer.vote(unit.record.unit))
        assert await served(site.node) == {}
    assert not engine.holds(site.home, WORD)


async def test_an_old_bundle_or_export_does_not_bring_a_unit_back(partners, start_site, tmp_path):
    acme, _ = partners
    unit_id = await acme.published(marked())
    exported = write_lines(tmp_path / "old.jsonl", [await acme.agent.unit(unit_id), marked()])
    old, new = io.BytesIO(), io.BytesIO()
    await export_bundle(acme.node, OPERATOR, old)
    await acme.admin.decide(unit_id, "retract")
    await export_bundle(acme.node, OPERATOR, new)

    island = await start_site("island")
    await rule(island, acme.org, "trust")
    for site, bundles in [(island, [new, old]), (acme, [old])]:
        for bundle in bundles:
            receipt = await import_bundle(site.node, OPERATOR, io.BytesIO(bundle.getvalue()), "usb")
        assert (receipt["admitted"], receipt["refused"]) == (0, {})
        assert await served(site.node) == {}
    await acme.cli("import", exported, "--publish", code=None)
    assert await served(acme.node) == {}
    assert (await acme.agent.post("/knowledge", marked())).status == 422


@pytest.mark.parametrize("publisher_returns", [True, False])
async def test_one_office_retracts_while_the_other_publishes(offices, start_site, publisher_returns):
    london, lisbon = offices
    globex = await start_site("globex")
    for office in offices:
        await globex.join(office)
    await eventually(lisbon.agent.unit, unit_id := await london.approved())

    await london.stop()
    await lisbon.admin.decide(unit_id, "publish")
    await eventually(globex.agent.unit, unit_id)
    await lisbon.stop()
    await globex.stop()
    await london.start()
    await london.admin.decide(unit_id, "retract")

    sites = [london, await globex.start()] + ([await lisbon.start()] if publisher_returns else [])
    for site in sites:
        await eventually(site.agent.lacks, unit_id)


async def test_a_retraction_passes_through_a_relay_that_no_longer_trusts_its_origin(partners, start_site):
    acme, relay = partners
    far = await start_site("far")
    await far.join(relay)
    await rule(far, acme.org, "trust")
    await eventually(far.agent.unit, unit_id := await acme.published())
    await rule(relay, acme.org, "distrust")
    await synced(relay, far)
    await acme.admin.decide(unit_id, "retract")
    await eventually(far.agent.lacks, unit_id)
