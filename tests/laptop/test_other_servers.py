"""Against a cq server that is not a cqnode."""

import pytest

from cqnode.schema.errors import Invalid, NotFound, RemoteError
from support.laptops import draft, found, proposed, states


@pytest.fixture
async def client(plain, open_client):
    return await open_client(addr=plain.url, api_key=plain.key)


async def test_its_units_and_local_ones_are_ranked_together(plain, client):
    exact, loose = (
        await proposed(client, domains=["a", "b"]),
        await proposed(client, domains=["a", "x", "y", "z"]),
    )
    between = await proposed(client, tier="local", domains=["a", "b", "x"])
    plain.approved |= {exact, loose}
    assert await found(client, "a", "b") == [exact, between, loose]
    assert (await client.status()).value["tier_counts"] == {"local": 1, "private": 2}


async def test_one_unreadable_unit_does_not_spoil_its_reply(plain, client):
    good, bad = await proposed(client), await proposed(client)
    plain.approved |= {good, bad}
    plain.units[bad]["tier"] = "galactic"
    answer = await client.query(["testing"])
    assert [unit["id"] for unit in answer.value] == [good]
    assert answer.warnings == ["The node sent 1 unit(s) that could not be read."]


async def test_a_query_that_it_cannot_answer_does_not_look_like_no_results(client):
    assert "give domains too" in (await client.query(text="ECONNRESET")).warnings[0]


async def test_a_long_pasted_error_fits_in_a_request(client):
    assert (await client.query(["testing"], text="\u9519\u8bef " * 5000)).warnings == []


async def test_a_vote_follows_the_id_that_it_mints_and_waits_for_approval(plain, client):
    await plain.stop()
    await client.confirm(await proposed(client))
    await plain.start()
    await client.drain()
    [minted] = plain.units
    assert sorted((await states(client)).values()) == ["queued", "sent"]
    plain.approved.add(minted)
    await client.drain()
    assert plain.votes == {(minted, "confirmations"): 1}


async def test_entries_that_it_refuses_or_fails_on_do_not_block_the_rest(plain, client):
    first, second = await proposed(client), await proposed(client)
    plain.approved |= {first, second}
    with pytest.raises(Invalid, match=r"not allowed.*parked"):
        await client.propose(draft(domains=["refuse"]))
    assert (await client.flag(first, "duplicate", duplicate_of=second)).value.queued
    await plain.stop()
    await client.confirm(second)
    await plain.start()
    report = await client.drain()
    assert (report.votes, len(report.failures), report.error) == (1, 1, None)


async def test_a_bad_key_loses_nothing(plain, open_client, client):
    answer = await (await open_client(addr=plain.url, api_key="mistyped")).propose(draft())
    assert "was not accepted" in answer.warnings[-1]
    assert (await client.drain()).pushed == 1


async def test_connecting_saves_the_address_and_keeps_no_replica(plain, open_client):
    client = await open_client()
    with pytest.raises(RemoteError, match="Copy it again"):
        await client.connect(plain.url, "mistyped")
    assert await client.connect(plain.url, plain.key) == {"url": plain.url}
    await proposed(await open_client())
    assert len(plain.units) == 1
    assert "replica" not in (await client.status()).value


async def test_looking_a_unit_up_says_that_it_cannot(plain, client):
    unit_id = await proposed(client)
    plain.approved.add(unit_id)
    for look_up in (client.get, client.provenance):
        with pytest.raises(NotFound, match="not a cqnode"):
            await look_up(unit_id)
