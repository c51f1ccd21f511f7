"""Signed records in a file, for a site with no network."""

import codecs
import io

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import keyring
from cqnode.node.federation.bundles import export_bundle, import_bundle
from cqnode.schema.errors import Invalid
from support.homes import rule, served
from support.lessons import lesson
from support.signers import id_of


async def lines_of(site):
    file = io.BytesIO()
    await export_bundle(site.node, OPERATOR, file)
    return file.getvalue().splitlines()


async def take(site, lines, end=b"\n"):
    return await import_bundle(site.node, OPERATOR, io.BytesIO(end.join(lines)), "usb")


@pytest.fixture
async def island(start_site, site):
    island = await start_site("island")
    await rule(island, site.org, "trust")
    return island


async def test_a_bundle_carries_public_units_to_a_site_that_trusts_their_origin(site, start_site, tmp_path):
    unit_id, _ = await site.published(), await site.approved(lesson("Kept inside"))
    await site.agent.confirm(unit_id)
    island, bundle = await start_site("island"), tmp_path / "acme.bundle"
    await site.cli("export", "--bundle", bundle)
    assert len(bundle.read_bytes().splitlines()) == 5  # A key, the unit and its vote, between two lines.

    assert f"cqnode peer trust {site.org}" in (await island.cli("import", bundle, code=1)).out
    await island.cli("peer", "trust", site.org)
    await island.cli("import", bundle)
    assert await served(island.node) == {unit_id: 60}
    traced = await island.agent.ok("GET", f"/knowledge/{unit_id}/provenance")
    assert (traced["origin"], traced["via"]) == ("acme", "the bundle acme.bundle")
    again = await take(island, await lines_of(site))
    assert (again["admitted"], again["already_held"]) == (0, 3)


async def test_key_records_come_first_and_relayed_organisations_count_only_if_trusted(
    site, island, start_peer
):
    peer = await start_peer("globex", site)
    await peer.deliver(*(units := [peer.unit() for _ in range(600)]))
    await keyring.rotate(site.node, OPERATOR, None)
    ours = await site.published()
    lines = await lines_of(site)

    assert (await take(island, lines[:4]))["admitted"] == 2
    receipt = await take(island, lines)
    assert (receipt["passed_over"], receipt["refused"], receipt["complete"]) == (601, {}, True)
    await rule(island, peer.org, "trust")
    await take(island, lines)
    assert (await served(island.node)).keys() == {ours, *map(id_of, units)}


async def test_a_bundle_saved_by_another_program_reads_the_same(site, island):
    unit_id = await site.published()
    heading, *rest = await lines_of(site)
    receipt = await take(island, [codecs.BOM_UTF8 + heading, b"", *rest, b"", b""], b"\r\n")
    assert (receipt["refused"], receipt["complete"]) == ({}, True)
    assert await island.agent.unit(unit_id)


async def test_damage_is_reported_and_the_rest_goes_in(site, island):
    units = [await site.published() for _ in range(3)]
    heading, key, first, second, third, _ = await lines_of(site)
    tampered = first.replace(b'"payload":"eyJ', b'"payload":"IHsi', 1)
    receipt = await take(island, [heading, key, tampered, b"x" * 1_000_000, second, third[:-40]])
    assert (sum(receipt["refused"].values()), receipt["complete"]) == (3, False)
    assert (await served(island.node)).keys() == {units[1]}

    with pytest.raises(Invalid, match="not a bundle that this cqnode reads"):
        await take(island, [heading.replace(b":1", b":2", 1), key])
