"""What may leave the machine, and for whom."""

import pytest

from cqnode.schema.errors import Conflict, Invalid, NotFound, RemoteError
from support.laptops import TOKEN_LIKE, draft, found, proposed, states, waiting_at
from support.nodes import files_holding
from support.relays import Relay


async def test_the_old_queue_is_not_sent_to_a_new_address(site, start_site, relay, live, open_client):
    await relay.stop()
    unit_id = await proposed(live)
    globex = await start_site("globex")
    moved = await open_client(addr=globex.url, api_key=globex.agent.token)
    own = await proposed(moved)
    await moved.sync()
    assert await waiting_at(globex) == [own]
    assert (await states(moved))[unit_id] == "held"
    assert "another node" in (await moved.status()).warnings[0]
    with pytest.raises(Conflict, match="another node"):
        await moved.share(unit_id)

    await relay.start()
    await live.drain()
    assert await waiting_at(site) == [unit_id]


async def test_nor_to_another_organisation_or_account_at_the_same_address(
    site, start_site, relay, live, open_client
):
    await live.drain()
    await relay.stop()
    unit_id = await proposed(live)
    await relay.start()

    await (await open_client(addr=relay.url, api_key=(await site.member("other")).token)).drain()
    globex = relay.site = await start_site("globex")
    await (await open_client(addr=relay.url, api_key=globex.agent.token)).drain()
    assert (await live.drain()).error
    assert not relay.saw(unit_id)


async def test_the_queue_follows_its_node_to_an_address_that_the_node_vouches_for(
    site, relay, live, http, open_client
):
    await live.drain()
    await relay.stop()
    unit_id = await proposed(live)
    go_between = await Relay(http, site).start()
    await (await open_client(addr=go_between.url, api_key=site.agent.token)).drain()
    await go_between.stop()
    assert not go_between.saw(unit_id)

    await (await open_client(addr=site.url, api_key=site.agent.token)).drain()
    assert await waiting_at(site) == [unit_id]


async def test_the_saved_key_and_the_replicas_votes_go_to_no_other_node(site, connected, plain, open_client):
    served = await site.approved()
    await connected.sync()
    elsewhere = await open_client(addr=plain.url)
    assert (await elsewhere.confirm(served)).value.queued
    await elsewhere.sync()
    await elsewhere.query(["testing"])
    assert plain.requests and not plain.saw(site.agent.token) and not plain.saw(served)
    await connected.drain()
    assert await site.agent.has_confidence(served, 0.6)


async def test_a_local_unit_appears_in_no_request_and_neither_do_votes_on_it(site, relay, laptop):
    served = await site.approved()
    await laptop.sync()
    await laptop.preview(draft("Hushed staging quirk", ["hushed"]), "local")
    unit_id = await proposed(laptop, "Hushed staging quirk", "local", domains=["hushed"])
    assert (await laptop.confirm(unit_id)).value.unit["evidence"]["confidence"] == 0.6
    await laptop.flag(unit_id, "stale", detail="hushed detail")
    assert "without naming it" in (await laptop.flag(served, "duplicate", duplicate_of=unit_id)).warnings[0]
    await laptop.get(unit_id)
    with pytest.raises(NotFound):
        await laptop.provenance(unit_id)
    await laptop.status()
    await laptop.sync()
    await laptop.forget(unit_id)
    for call in (laptop.get, laptop.confirm):
        with pytest.raises(NotFound):
            await call(unit_id)
    await laptop.sync()
    assert relay.saw('"duplicate"')
    assert not relay.saw(unit_id) and not relay.saw("ushed")


async def test_units_proposed_with_no_node_stay_local_until_they_are_shared(site, open_client):
    client = await open_client()
    kept, shared = await proposed(client), await proposed(client)
    with pytest.raises(Conflict, match="no remote"):
        await client.share(shared)
    await client.connect(site.url, site.agent.token)
    await client.sync()
    assert await waiting_at(site) == []

    assert [one.state for one in (await client.share(shared)).value] == ["pending"]
    assert await waiting_at(site) == [shared]
    assert (await client.status()).value["tier_counts"] == {"local": 1, "private": 1}
    assert set(await found(client)) == {kept, shared}
    with pytest.raises(Conflict, match="was shared"):
        await client.forget(shared)


async def test_a_secret_is_refused_before_anything_is_stored_or_sent(site, relay, laptop, home):
    served = await site.approved()
    leaky = draft(f"Use the token {TOKEN_LIKE}")
    for attempt in (
        laptop.preview(leaky),
        laptop.propose(leaky),
        laptop.propose(leaky, "local"),
        laptop.flag(served, "stale", detail=TOKEN_LIKE),
    ):
        with pytest.raises(Invalid, match="secret") as refusal:
            await attempt
        assert TOKEN_LIKE not in str(refusal.value)
    assert await laptop.outbox() == []
    assert not relay.saw(TOKEN_LIKE) and not files_holding(home, TOKEN_LIKE)


async def test_a_home_is_a_nodes_or_a_laptops(site, start_site, connected, open_client):
    with pytest.raises(Conflict, match="--home"):
        await start_site("laptop")
    own = await open_client(site.home)
    with pytest.raises(Conflict, match="--home"):
        await own.connect(site.url, site.agent.token)
    with pytest.raises(Conflict, match="--home"):
        await (await open_client(site.home, addr="http://127.0.0.1:1")).propose(draft())

    unit_id = await proposed(await open_client(site.home, addr=site.url))
    assert await waiting_at(site) == [unit_id]


async def test_connecting_with_a_bad_key_changes_nothing(site, relay, connected, home):
    served = await site.approved()
    await connected.sync()
    saved = (home / "connection.json").read_bytes()
    with pytest.raises(RemoteError, match="not accepted"):
        await connected.connect(relay.url, "cqa.v1.wrong")
    assert (home / "connection.json").read_bytes() == saved
    assert await found(connected) == [served]
