"""The replica answers with no network, for as long as its key is not revoked."""

import asyncio
import json

import pytest
from aiohttp import web

from cqnode.node.accounts.api_keys import KeyRequest, create_key, revoke_key
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.client import connected_desk
from cqnode.node.laptop import replica
from cqnode.node.laptop.line import Need
from cqnode.node.store.sequence import Topic
from support.laptops import found, proposed, states, waiting_at
from support.lessons import lesson
from support.nodes import files_holding
from support.signers import id_of
from support.waiting import eventually


def key_id(site):
    return site.agent.token.split(".")[2]


async def pull_one_page(client):
    """As a command does that has run out of time."""
    line = client.session.line()
    async with line.calling(Need.ASKED) as remote:
        await replica.pull(line.node, remote, lambda _: False)


async def test_it_serves_what_the_node_serves_partners_units_included(
    site, start_site, relay, connected, home
):
    globex = await start_site("globex")
    theirs, _ = await globex.published(lesson("Zebras stall the scheduler")), await globex.approved()
    await site.join(globex)
    await eventually(site.agent.unit, theirs)
    await site.agent.confirm(await site.approved())
    await site.agent.propose()
    await connected.sync()

    relay.requests.clear()
    assert (await connected.query(["testing"])).value == await site.agent.query("testing")
    assert relay.requests == []
    await relay.stop()
    assert await found(connected, "other", text="stalled zebra") == [theirs]
    assert (await connected.provenance(theirs)).value["verified"]
    status = await connected.status()
    assert (status.value["total_count"], status.value["replica"]["organisation"]) == (2, "acme")
    assert "the replica, last synced" in status.warnings[0]
    assert (home / "connection.json").stat().st_mode & 0o777 == 0o600


async def test_a_record_altered_on_the_way_is_refused(site, relay, connected):
    async def swap_signatures(request, forward):
        reply = await forward()
        if not request.path.endswith("feed") or len(lines := reply.body.splitlines()) < 3:
            return reply
        first, second = map(json.loads, lines[1:3])
        lines[1] = json.dumps(first | {"signatures": second["signatures"]}).encode()
        return web.Response(body=b"\n".join([*lines, b""]))

    await site.approved()
    genuine = await site.approved()
    relay.meddle = swap_signatures
    assert (await connected.sync()).refused_records == ["the signature does not match"]
    assert await found(connected) == [genuine]


async def test_a_query_brings_an_ageing_replica_up_to_date(site, connected, monkeypatch):
    unit_id = await site.approved()
    monkeypatch.setattr(connected_desk, "FRESH_MS", 0)
    assert await found(connected) == [unit_id]


async def test_until_the_first_sync_is_complete_queries_go_to_the_node(site, open_client):
    unit_id = await site.approved()
    client = await open_client()
    await client.connect(site.url, site.agent.token)
    assert await found(client) == [unit_id]


async def test_two_processes_pull_many_pages_at_once(site, connected, open_client):
    await asyncio.gather(*(site.approved() for _ in range(600)))
    reports = await asyncio.gather(connected.sync(), (await open_client()).sync())
    assert sum(report.pulled for report in reports) == 600
    assert (await connected.status()).value["total_count"] == 600


async def test_a_new_partner_that_keeps_writing_does_not_hold_back_a_retraction(site, start_peer, connected):
    unit_id = await site.approved()
    busy = await start_peer("globex", site)
    await busy.deliver(busy.unit())
    await pull_one_page(connected)
    await site.cli("retract", unit_id)
    for _ in range(4):
        await busy.deliver(busy.unit())
        await pull_one_page(connected)
    assert unit_id not in await found(connected, limit=50)


async def test_a_new_partners_records_are_fetched_once(site, start_peer, relay, connected):
    partner, sent = await start_peer("globex", site), []
    await partner.deliver()
    await pull_one_page(connected)
    await partner.deliver(unit := partner.unit())

    async def note(request, forward):
        reply = await forward()
        sent.extend(reply.body.splitlines()[1:] if request.path.endswith("feed") else [])
        return reply

    relay.meddle = note
    await connected.sync()
    assert await found(connected) == [id_of(unit)]
    assert len(sent) == len(set(sent))


async def test_catching_up_with_one_partner_is_not_being_up_to_date(site, start_peer, connected):
    partner = await start_peer("globex", site)
    await partner.deliver()
    await connected.sync()
    await site.cli("peer", "trust", partner.org, "distrust")
    await connected.sync()
    await site.cli("peer", "trust", partner.org, "trust")
    await partner.deliver(partner.retraction(id_of(partner.unit())))
    held = connected.session.node.store.read.replicas.held
    synced_at = (await held()).synced_at
    await pull_one_page(connected)  # The ruling, and last a record of the partner.
    await site.approved()
    for _ in range(2):  # The partner's records, and the empty page that ends them.
        await pull_one_page(connected)
    assert (await held()).synced_at == synced_at


async def test_an_expired_key_keeps_the_replica_and_warns_on_every_query(site, relay, connected):
    unit_id = await site.approved()
    await connected.sync()

    async def expire(tables):
        key = await tables.credentials.get(key_id(site))
        await tables.credentials.put(key._replace(expires_at=1))
        tables.changes.take(Topic.ACCOUNTS)

    await site.node.store.write(expire)
    assert "expired" in (await connected.sync()).error
    queued = await proposed(connected, domains=["other"])
    for _ in range(2):
        answer = await connected.query(["testing"])
        assert [unit["id"] for unit in answer.value] == [unit_id]
        assert "has expired" in answer.warnings[0]

    renewed = await create_key(site.node, OPERATOR, "agent", KeyRequest(name="new", ttl="1d"))
    await connected.connect(relay.url, renewed["token"])
    assert (await connected.sync()).pulled == 0
    assert await waiting_at(site) == [queued]
    assert (await connected.query(["testing"])).warnings == []


@pytest.mark.parametrize("ending", ["revoked", "disconnected"])
async def test_the_replica_is_erased_and_local_units_and_the_outbox_stay(
    site, relay, connected, home, ending
):
    served = await site.approved(lesson("Billing runs on the old cluster"))
    await connected.sync()
    await relay.stop()
    local, queued = await proposed(connected, tier="local"), await proposed(connected)
    await relay.start()
    assert files_holding(home, "old cluster")

    if ending == "revoked":
        await revoke_key(site.node, OPERATOR, key_id(site), None)
        assert "revoked" in (await connected.sync()).error
    else:
        assert await connected.disconnect()
        assert not files_holding(home, site.agent.token)
    await eventually(lambda: not files_holding(home, "old cluster"))
    assert set(await found(connected)) == {local, queued}
    assert list(await states(connected)) == [queued]

    renewed = await create_key(site.node, OPERATOR, "agent", KeyRequest(name="new", ttl="1d"))
    await connected.connect(relay.url, renewed["token"])
    assert (await connected.sync()).pushed == 1
    assert served in await found(connected, "other", text="billing cluster")


async def test_a_revoked_key_left_in_a_shell_does_not_erase_the_replica(site, connected, open_client):
    unit_id = await site.approved()
    await connected.sync()
    old = await create_key(site.node, OPERATOR, "agent", KeyRequest(name="old", ttl="1d"))
    await revoke_key(site.node, OPERATOR, old["id"], None)
    assert "revoked" in (await (await open_client(api_key=old["token"])).sync()).error
    assert await found(connected) == [unit_id]


async def test_connecting_to_another_organisation_replaces_the_replica(site, start_site, connected):
    globex = await start_site("globex")
    await site.approved()
    theirs = await globex.approved()
    await connected.sync()
    await connected.connect(globex.url, globex.agent.token)
    await connected.sync()
    assert await found(connected) == [theirs]


async def test_in_the_background_it_follows_a_new_connection_an_outage_and_the_feed(site, relay, open_client):
    agent = await open_client(background=True)
    await (await open_client()).connect(relay.url, site.agent.token)
    await eventually(lambda: relay.saw('"wait_seconds":1'))
    served = await site.approved()
    assert await eventually(found, agent) == [served]

    await relay.stop()
    queued = await proposed(agent)
    await relay.start()
    assert await eventually(waiting_at, site) == [queued]
