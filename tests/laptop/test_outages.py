"""Whatever the network does, nothing is lost and nothing arrives twice."""

import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from support.laptops import draft, found, proposed, states, waiting_at
from support.relays import always, lose_the_answer, on_deliveries, silence


async def test_the_very_first_use_is_offline(site, relay, live):
    await relay.stop()
    answer = await live.propose(draft())
    unit_id = answer.value.unit["id"]
    assert answer.value.state == "queued"
    results = await live.query(["testing"])
    assert [unit["extensions"]["cqnode:review"] for unit in results.value] == ["queued"]
    assert "offline" in results.warnings[0]
    assert (await live.drain()).error

    await relay.start()
    assert (await live.drain()).pushed == 1
    assert await waiting_at(site) == [unit_id]
    assert (await live.query(["testing"])).warnings == []


@pytest.mark.parametrize("seen_before", [False, True])
@pytest.mark.parametrize(
    "obstacle",
    [always(200), always(200, "{}"), always(302, Location="/login"), always(404), always(400), always(503)],
    ids=["portal", "empty-json", "redirect", "404", "400", "503"],
)
async def test_a_captive_portal_acknowledges_and_refuses_nothing(site, relay, live, obstacle, seen_before):
    if seen_before:
        await live.drain()
    relay.meddle = obstacle
    unit_id = await proposed(live)
    assert (await live.drain()).error
    assert await states(live) == {unit_id: "queued"}
    assert (await live.query(["other"])).warnings

    relay.meddle = None
    await live.drain()
    assert await waiting_at(site) == [unit_id]


@pytest.mark.parametrize("status", [200, 401, 403, 408, 429, 500, 503])
async def test_a_delivery_that_fails_for_now_is_tried_again(site, relay, live, status):
    async def answer(request, forward):
        return web.json_response({"detail": "Not now"}, status=status)

    relay.meddle = on_deliveries(answer)
    unit_id = await proposed(live)
    assert await states(live) == {unit_id: "queued"}
    relay.meddle = None
    await live.drain()
    assert await waiting_at(site) == [unit_id]


async def test_the_node_commits_and_the_acknowledgement_is_lost(start_site, relay, open_client):
    site = relay.site = await start_site("counts-repeats", repeat_vote_window=0)
    served = await site.approved()
    live = await open_client(addr=relay.url, api_key=site.agent.token)
    relay.meddle = on_deliveries(lose_the_answer)
    unit_id = await proposed(live)
    assert (await live.confirm(served)).value.queued
    await live.drain()
    assert await waiting_at(site) == [unit_id]
    assert set((await states(live)).values()) == {"queued"}

    relay.meddle = None
    await live.drain()
    assert await states(live) == {unit_id: "pending"}
    assert await waiting_at(site) == [unit_id]
    assert await site.agent.has_confidence(served, 0.6)


async def queue_three(relay, client):
    await relay.stop()
    ids = [await proposed(client) for _ in range(3)]
    await relay.start()
    return ids


async def test_a_refused_entry_is_parked_and_the_rest_go_on(site, relay, live):
    first, *others = await queue_three(relay, live)
    stranger = await site.member("stranger")
    await stranger.post("/knowledge", draft().model_dump(), headers={"Idempotency-Key": first})

    report = await live.drain()
    assert (report.pushed, list(report.failures)) == (2, [first])
    assert await states(live) == {first: "parked"} | dict.fromkeys(others, "pending")
    assert "parked" in (await live.query(["testing"])).warnings[0]
    assert (await live.drain()).failures == {}

    assert await live.retry() == [first]
    assert list((await live.drain()).failures) == [first]
    await live.drop(first)
    assert (await live.get(first)).value["tier"] == "local"
    assert (await live.query(["testing"])).warnings == []


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE texts SET body = x'ff007b' WHERE id = (SELECT text_id FROM units WHERE id = ?)",
        "UPDATE texts SET body = '[]' WHERE id = (SELECT text_id FROM units WHERE id = ?)",
        "UPDATE units SET text_id = NULL WHERE id = ?",
        "UPDATE outbox SET kind = 'from the future' WHERE id = ?",
    ],
)
async def test_an_unreadable_entry_is_parked_and_the_rest_go_on(site, relay, live, home, damage):
    first, *others = await queue_three(relay, live)
    with closing(sqlite3.connect(home / "cqnode.db")) as database, database:
        database.execute(damage, [first])
    await live.drain()
    assert await waiting_at(site) == sorted(others)
    assert (await states(live))[first] == "parked"


async def test_an_entry_that_a_firewall_blocks_does_not_hold_up_its_batch(site, relay, live):
    first, *others = await queue_three(relay, live)

    async def firewall(request, forward):
        return web.Response(status=403, text="Blocked") if first in await request.text() else await forward()

    relay.meddle = firewall
    await live.drain()
    assert await waiting_at(site) == sorted(others)
    assert (await states(live))[first] == "queued"


async def test_past_the_cap_on_pending_units_proposals_wait_and_votes_go_on(start_site, open_client):
    site = await start_site("capped", max_pending_per_account=1)
    served = await site.approved()
    live = await open_client(addr=site.url, api_key=site.agent.token)
    first, second = await proposed(live), await proposed(live)
    assert not (await live.confirm(served)).value.queued
    assert await states(live) == {first: "pending", second: "queued"}
    await site.admin.decide(first, "approve")
    await live.drain()
    assert await waiting_at(site) == [second]


async def test_the_largest_proposals_are_split_to_fit_the_nodes_limit(site, relay, live):
    await relay.stop()
    ids = [await proposed(live, extensions={"test:filler": "lorem " * 2600}) for _ in range(80)]
    await relay.start()
    assert (await live.drain()).failures == {}
    assert await waiting_at(site) == sorted(ids)


async def test_votes_made_offline_arrive_later_once(site, relay, laptop):
    await site.stop()
    await site.start(repeat_vote_window=0)
    good, bad = await site.approved(), await site.approved()
    await laptop.sync()
    await relay.stop()
    assert (await laptop.confirm(good)).value.queued
    assert (await laptop.flag(bad, "Stale ", detail="Fixed in 2.0")).value.queued
    assert (await laptop.status()).value["outbox"]["queued"] == 2

    await relay.start()
    assert [(await laptop.sync()).votes for _ in range(2)] == [2, 0]
    assert (await laptop.get(good)).value["evidence"]["confidence"] == 0.6
    [flag] = (await site.admin.get(f"/review/{bad}")).json["knowledge_unit"]["flags"]
    assert (flag["reason"], flag["detail"]) == ("stale", "Fixed in 2.0")


async def test_a_node_that_never_answers_does_not_hang_the_agent(site, relay, open_client):
    live = await open_client(addr=relay.url, api_key=site.agent.token, timeout=0.2)
    relay.meddle = silence
    assert "did not answer in time" in (await live.query(["testing"])).warnings[0]

    relay.requests.clear()
    unit_id = await proposed(live)
    assert await found(live) == [unit_id]
    assert (await live.status()).warnings
    assert relay.requests == [], "an agent's calls should not wait for it again so soon"

    relay.meddle = None
    assert (await (await open_client(addr=relay.url, api_key=site.agent.token)).drain()).pushed == 1
