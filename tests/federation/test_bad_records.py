"""A record that should not count is refused and reported, and the feed goes on."""

import base64
import json

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.knowledge import reviewing
from cqnode.schema.fields import new_unit_id
from cqnode.sync.envelope import Envelope
from cqnode.sync.keys import SecretKey, did_of
from cqnode.sync.records import RECORD_TYPE, Record
from support.homes import peer_of, rule, served
from support.lessons import lesson
from support.nodes import files_holding
from support.signers import Organisation, Signer, id_of, line

IDENTITY_POINT = (1).to_bytes(32, "little")


def altered(signed, key=None, /, **changes):
    """The record with these changes, under its old signature or else signed again by `key`."""
    payload = json.dumps(json.loads(signed.envelope.payload) | changes).encode()
    envelope = Envelope.seal(RECORD_TYPE, payload, key) if key else signed.envelope._replace(payload=payload)
    return envelope.to_json()


def unsigned(signed):
    payload = base64.b64encode(signed.envelope.payload).decode()
    return json.dumps({"payloadType": RECORD_TYPE, "payload": payload, "signatures": []}).encode()


def forged_under_a_small_order_key(peer):
    """With the identity as its key, this signature fits every message."""
    payload = json.dumps(json.loads(peer.unit().envelope.payload) | {"key": did_of(IDENTITY_POINT)})
    return Envelope(RECORD_TYPE, payload.encode(), IDENTITY_POINT + bytes(32)).to_json()


def bad_records(peer, us):
    """Each with a part of the reason for which it is refused."""
    stranger, unit = Organisation("stranger"), peer.unit()
    ours = [us, new_unit_id()]
    return [
        (altered(unit, content=lesson("Tampered")), "signature does not match"),
        (altered(peer.unit(audience="private"), audience="public"), "signature does not match"),
        (altered(unit, org=us, unit=ours), "signature does not match"),
        (altered(unit, peer.key, org=us, unit=ours), "is not certified"),
        (altered(unit, peer.key, unit=ours), "only a unit's origin"),
        (altered(peer.retraction(ours[1]), peer.key, unit=ours), "only a unit's origin"),
        (altered(peer.certificate, peer.key, key=peer.key.id), "only the root key"),
        (altered(peer.certificate, peer.root, subject=did_of(IDENTITY_POINT)), "small-order"),
        (forged_under_a_small_order_key(peer), "small-order"),
        (altered(unit, peer.key, content=lesson(" ")), "must not be blank"),
        (altered(unit, peer.key, content=lesson("x" * 501)), "at most 500"),
        (altered(unit, peer.key, content=lesson("\ud800")), "not a JSON object"),
        (altered(unit, peer.key, time=10**30), "time"),
        (altered(unit, peer.key, audience="local"), "private or public"),
        (altered(unit, peer.key, padding="x" * 140_000), "longer than"),
        (unsigned(unit), "one signature"),
        (line(peer.unit(audience="private")), "it is private"),
        (line(Signer(peer.org, SecretKey()).unit()), "is not certified"),
        (line(stranger.certificate), "not trusted"),
        (line(stranger.unit()), "not trusted"),
        (Envelope.seal("text/plain", unit.envelope.payload, peer.key).to_json(), "payload's type"),
        (Envelope.seal(RECORD_TYPE, b"[" * 5000, peer.key).to_json(), "not a JSON object"),
        (unit.envelope.payload, "not a signed DSSE envelope"),
        (b"\xff\x00", "not a signed DSSE envelope"),
        (b"", "not a signed DSSE envelope"),
    ]


async def test_each_bad_record_is_refused_for_its_reason_and_the_next_one_is_served(site, start_peer):
    peer = await start_peer("globex", site)
    good = []
    for count, (bad, reason) in enumerate(bad_records(peer, site.org), start=1):
        good.append(peer.unit())
        await peer.deliver(bad, good[-1])
        report = await peer_of(site.node, "globex")
        assert (report["records_refused"], report["last_error"]) == (count, None)
        assert reason in report["last_refusal"]
    assert (await served(site.node)).keys() == set(map(id_of, good))
    assert not files_holding(site.home, "Tampered")


async def test_a_forged_copy_does_not_keep_the_genuine_record_out(site, start_peer):
    peer = await start_peer("globex", site)
    unit = peer.unit()
    await peer.deliver(unit.envelope._replace(signature=bytes(64)).to_json(), unit)
    assert await site.agent.unit(id_of(unit))


async def test_unknown_fields_and_kinds_are_relayed_byte_for_byte(site, start_peer):
    source, reader = await start_peer("globex", site), await start_peer("initech", site)
    unit = source.unit()
    newer = [altered(unit, source.key, licence="CC0"), line(source.sign(Record, kind="endorsement"))]
    await source.deliver(*newer)
    assert await site.agent.unit(id_of(unit))
    assert set((await reader.pull(site, [source.org])).body.splitlines()[2:]) == set(newer)


@pytest.mark.parametrize("origin", ["ours", "a partner's"])
async def test_a_partner_that_claims_or_retracts_anothers_id_neither_replaces_nor_hides_it(
    site, start_peer, origin
):
    # Where nothing else decides, the lower id wins, so the impostor gets that.
    impostor, honest = sorted([await start_peer(name, site) for name in "ab"], key=lambda peer: peer.org)
    if origin == "ours":
        unit_id = await site.published(lesson("Genuine"))
    else:
        await honest.deliver(unit := honest.unit(lesson("Genuine")))
        unit_id = id_of(unit)

    for attempt in (impostor.unit(lesson("Forged"), unit_id, time=0), impostor.retraction(unit_id)):
        await impostor.deliver(attempt)
        assert (await site.agent.unit(unit_id))["insight"]["summary"] == "Genuine"
        claims = (await site.admin.ok("GET", f"/knowledge/{unit_id}/provenance"))["other_claims"]
        assert claims == ([impostor.org] if attempt.record.kind == "unit" else [])


async def test_when_an_impostor_claimed_the_id_first_blocking_it_serves_the_genuine_unit(site, start_peer):
    impostor, honest = await start_peer("impostor", site), await start_peer("honest", site)
    await impostor.deliver(forged := impostor.unit(lesson("Forged")))
    await honest.deliver(honest.unit(lesson("Genuine"), id_of(forged)))
    assert (await site.node.store.read.units.get(id_of(forged))).contested
    await reviewing.block(site.node, OPERATOR, id_of(forged))
    assert (await site.agent.unit(id_of(forged)))["insight"]["summary"] == "Genuine"


async def test_an_origin_cannot_swap_the_text_of_a_unit_that_is_served_or_was_accepted(site, start_peer):
    trusted, reviewed = await start_peer("globex", site), await start_peer("initech", site)
    await rule(site, reviewed.org, "review")
    for peer in (trusted, reviewed):
        await peer.deliver(unit := peer.unit(lesson("As first read")))
        if peer is reviewed:
            await site.admin.decide(id_of(unit), "approve")
        await peer.deliver(peer.unit(lesson("Swapped"), id_of(unit), time=0))
        assert (await site.agent.unit(id_of(unit)))["insight"]["summary"] == "As first read"


async def test_a_partner_at_its_cap_can_still_retract_and_revoke_and_resumes_when_it_is_raised(
    start_site, start_peer
):
    site = await start_site("acme", max_records_per_partner=5)
    peer = await start_peer("globex", site)
    stolen = Signer(peer.org, SecretKey())
    first, second, thiefs, beyond = peer.unit(), peer.unit(), stolen.unit(), peer.unit()
    await peer.deliver(peer.key_record(stolen.key), first, second, thiefs, beyond)
    assert "max_records_per_partner" in (await peer_of(site.node, "globex"))["last_refusal"]

    await peer.deliver(peer.retraction(id_of(first)), peer.key_record(stolen.key, revoked=True))
    assert (await served(site.node)).keys() == {id_of(second)}

    await site.stop()
    await site.start(max_records_per_partner=100)
    await peer.deliver(last := peer.unit())
    assert (await served(site.node)).keys() == {id_of(second), id_of(beyond), id_of(last)}


async def test_a_partner_cannot_pile_up_key_records(site, start_peer, monkeypatch):
    monkeypatch.setattr("cqnode.sync.admission.MAX_KEYS_PER_ORGANISATION", 5)
    peer = await start_peer("globex", site)
    for number in range(4):
        await peer.deliver(*(peer.key_record(peer.key, name=f"name {number}") for _ in range(2)))
    assert (await site.node.store.read.records.counts())[peer.org] == 5


async def test_a_partner_cannot_pile_up_records_on_one_unit(site, start_peer):
    unit_id = await site.published()
    peer = await start_peer("globex", site)
    await peer.deliver(*(peer.vote((site.org, unit_id)) for _ in range(1200)))
    await peer.deliver(peer.vote((site.org, unit_id), flag="stale"))
    held = await site.node.store.read.records.on_units([unit_id])
    assert sum(one.record.org == peer.org for one in held) == 1000
    assert await site.agent.has_confidence(unit_id, 0.35)
