"""Damaged input is taken or refused by name, and never harms a node. `fuzz.py` searches for longer."""

import contextlib
import io
import json
import random

import pytest

from cqnode.node.accounts.caller import OPERATOR, Scope
from cqnode.node.federation.bundles import export_bundle, import_bundle
from cqnode.node.transfer.importing import Importing, import_rows
from cqnode.node.transfer.rows import parse_row
from cqnode.schema.errors import Invalid, Unauthenticated
from cqnode.sync.envelope import Envelope
from cqnode.sync.records import RECORD_TYPE
from support.histories import PARTNERS, history, signed
from support.homes import rule
from support.mutations import mutated, with_odd_bytes, with_odd_value
from support.parsers import PARSERS, STORED_UNIT


@pytest.fixture
def dice():
    return random.Random(1)


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_takes_its_samples_and_takes_or_refuses_their_mutations(name, dice):
    parser = PARSERS[name]
    assert all(map(parser.takes, parser.samples))
    outcomes = {parser.takes(mutated(dice, dice.choice(parser.samples))) for _ in range(400)}
    assert outcomes == {True, False}


async def assert_serves_all_it_holds(site):
    items = await site.admin.ok("GET", "/review/units", params={"limit": 500})
    assert items
    for item in items:
        for tail in ("", "/provenance"):
            assert (await site.agent.get(f"/knowledge/{item['knowledge_unit']['id']}{tail}")).status in (
                200,
                404,
            )
    await site.admin.ok("GET", "/review/stats")
    await site.agent.ok("GET", "/knowledge/stats")
    assert await site.agent.query("sql", "css", "testing", q="unit observation", limit=50)


async def test_a_damaged_token_is_nobodys(site, dice):
    token = site.agent.token.encode()
    for damaged in {with_odd_bytes(dice, token) for _ in range(300)} - {token}:
        with pytest.raises(Unauthenticated):
            await site.node.authenticator.caller(damaged.decode(errors="surrogateescape"), [Scope.KEY])


async def test_odd_records_that_a_partner_really_signed_do_no_harm(site, dice):
    partner = PARTNERS[0]
    await rule(site, partner.org, "trust")
    lines = [json.dumps({"cqnode_bundle": 1, "organisation": partner.org}).encode()]
    lines += [certificate.envelope.to_json() for certificate in partner.certificates]
    for record in history(2, 3000):
        if record.key == partner.key.id:
            payload = signed(record).envelope.payload.replace(b"ku_aaa", b"ku_%03d" % dice.randrange(30))
            lines.append(Envelope.seal(RECORD_TYPE, with_odd_value(dice, payload), partner.key).to_json())

    receipt = await import_bundle(site.node, OPERATOR, io.BytesIO(b"\n".join(lines)), "odd")

    assert receipt["admitted"] > 10 and receipt["refused"]
    await assert_serves_all_it_holds(site)


async def test_a_damaged_bundle_admits_nothing_but_its_own_records(site, start_site, dice):
    source, bundle = await start_site("source"), io.BytesIO()
    await source.agent.confirm(await source.published())
    records = await export_bundle(source.node, OPERATOR, bundle)
    await rule(site, source.org, "trust")

    admitted = 0
    for _ in range(150):
        with contextlib.suppress(Invalid):
            damaged = io.BytesIO(mutated(dice, bundle.getvalue()))
            admitted += (await import_bundle(site.node, OPERATOR, damaged, "damaged"))["admitted"]

    assert admitted == records
    await assert_serves_all_it_holds(site)


async def test_odd_rows_are_imported_or_refused_one_by_one(site, dice):
    async def rows():
        for number in range(300):
            insight = STORED_UNIT["insight"] | {"summary": f"Unit {number}"}
            unit = STORED_UNIT | {"id": f"ku_{number:032x}", "insight": insight}
            yield parse_row(f"line {number}", with_odd_value(dice, json.dumps(unit)).decode())

    batches = import_rows(site.node, OPERATOR, rows(), Importing(approve=True), shorten=True, dry_run=False)

    assert sum([len(outcomes) async for outcomes in batches]) == 300
    await assert_serves_all_it_holds(site)
