"""A proposal keeps its id, and its author learns what became of it."""

import shutil

import pytest

from cqnode.schema.errors import Invalid, NotFound
from support.commands import cqnode
from support.laptops import draft, found, proposed, states, waiting_at
from support.lessons import lesson
from support.nodes import files_holding
from support.waiting import eventually


async def test_a_unit_is_shown_to_its_author_while_pending_and_once_when_approved(site, laptop):
    answer = await laptop.propose(draft(), "public")
    unit_id = answer.value.unit["id"]
    assert (answer.value.state, answer.value.unit["created_by"], answer.warnings) == ("pending", "agent", [])
    [unit] = (await laptop.query(["testing"])).value
    assert (unit["id"], unit["tier"], unit["extensions"]) == (
        unit_id,
        "private",
        {"cqnode:review": "pending"},
    )
    assert (await site.node.store.read.units.get(unit_id)).nominated
    assert await site.agent.found("testing") == []

    await site.admin.decide(unit_id, "approve")
    assert (await laptop.drain()).verdicts == {"approved": 1}
    [unit] = (await laptop.query(["testing"])).value
    assert (unit["id"], list(unit["extensions"])) == (unit_id, ["cqnode:provenance"])
    assert (await laptop.confirm(unit_id)).value.unit["evidence"]["confidence"] == 0.6


async def test_a_rejected_unit_leaves_the_results_and_its_author_is_told_why_once(site, laptop, home):
    unit_id = await proposed(laptop, "Too particular to our build")
    await laptop.confirm(unit_id)
    await site.admin.decide(unit_id, "reject", reason="Only true of one repository")
    told = (await laptop.sync()).warnings
    assert told == [f"Your proposal {unit_id} was rejected: Only true of one repository"]

    answer = await laptop.query(["testing"])
    assert (answer.value, answer.warnings) == ([], [])
    [entry] = await laptop.outbox()
    assert (entry["state"], entry["summary"]) == ("rejected", "Too particular to our build")
    again = await laptop.propose(draft("Too particular to our build"))
    assert (again.value.state, again.value.unit["id"]) == ("rejected", unit_id)
    assert await found(laptop) == []

    await laptop.drop(*await states(laptop))
    await eventually(lambda: not files_holding(home, "Too particular"))


async def test_a_live_query_finds_out_about_a_rejection_by_itself(site, live):
    await site.admin.decide(await proposed(live), "reject")
    assert await found(live) == []


@pytest.mark.parametrize("approved_first", [False, True])
async def test_a_retracted_unit_leaves_the_laptop_text_and_all(site, laptop, home, approved_first):
    unit_id = await proposed(laptop, "The vendor's undisclosed flaw")
    await laptop.flag(unit_id, "incorrect", detail="undisclosed flaw, quoted")
    if approved_first:
        await site.admin.decide(unit_id, "approve")
        await laptop.sync()
    await site.admin.decide(unit_id, "retract")
    await laptop.sync()
    assert await found(laptop, text="vendor flaw") == []
    with pytest.raises(Invalid, match="retracted"):
        await laptop.propose(draft("The vendor's undisclosed flaw"))
    await eventually(lambda: not files_holding(home, "undisclosed flaw"))


async def test_votes_wait_for_their_pending_unit(site, laptop):
    unit_id = await proposed(laptop)
    voted = await laptop.confirm(unit_id)
    assert voted.value.queued and "once its unit is approved" in voted.warnings[0]
    assert (await laptop.drain()).failures == {}
    await site.admin.decide(unit_id, "approve")
    assert (await laptop.drain()).votes == 1
    assert await site.agent.has_confidence(unit_id, 0.6)


@pytest.mark.parametrize("is_approved", [False, True])
async def test_the_id_of_the_nodes_own_copy_is_adopted_for_votes_too(site, relay, laptop, is_approved):
    await relay.stop()
    ours = await proposed(laptop, "Found twice")
    await laptop.flag(ours, "stale", detail="Seen on 1.2")
    theirs = await (site.approved if is_approved else site.agent.propose)(lesson("Found twice"))
    await relay.start()
    await laptop.drain()
    assert await found(laptop) == [theirs]
    assert (await laptop.get(ours)).value["id"] == theirs

    if not is_approved:
        await site.admin.decide(theirs, "approve")
        await laptop.drain()
    [flag] = (await site.admin.get(f"/review/{theirs}")).json["knowledge_unit"]["flags"]
    assert flag["detail"] == "Seen on 1.2"
    assert await waiting_at(site) == []


async def test_the_same_lesson_proposed_twice_offline_is_queued_once(relay, laptop):
    await relay.stop()
    assert await proposed(laptop, "Said twice") == await proposed(laptop, "Said twice")
    assert len(await laptop.outbox()) == 1


async def test_a_proposal_that_a_restored_node_has_lost_is_sent_again(site, laptop, tmp_path):
    await site.cli("backup", tmp_path / "before.backup")
    unit_id = await proposed(laptop)
    await site.stop()
    shutil.rmtree(site.home)
    await cqnode(site.home, "restore", tmp_path / "before.backup")
    await site.start()
    assert await waiting_at(site) == []
    await laptop.sync()
    assert await waiting_at(site) == [unit_id]


async def test_a_vote_on_no_such_unit_is_an_error_and_leaves_nothing_behind(laptop):
    for unit_id in ("ku_" + "0" * 32, "../review/queue"):
        with pytest.raises(NotFound):
            await laptop.confirm(unit_id)
    assert await laptop.outbox() == []


async def test_a_proposer_sees_near_duplicates(site, laptop):
    served = await site.approved(lesson("SQLite VACUUM fails inside an open transaction", ["sqlite"]))
    await site.approved(lesson("Index foreign keys", ["sqlite"], detail="Joins scan.", action="Add one."))
    await laptop.sync()
    alike = draft("VACUUM fails in SQLite when a transaction is open", ["sqlite"])
    assert [unit["id"] for unit in (await laptop.preview(alike)).value["similar"]] == [served]
    assert await laptop.outbox() == []
    assert [unit["id"] for unit in (await laptop.propose(alike)).value.similar] == [served]


async def test_only_its_author_learns_a_units_verdict(site):
    unit_id = await site.agent.propose()
    await site.admin.decide(unit_id, "reject", reason="No")
    asked = {"unit_ids": [unit_id]}
    theirs = await (await site.member("other")).ok("POST", "/outbox/verdicts", json=asked)
    ours = await site.agent.ok("POST", "/outbox/verdicts", json=asked)
    assert theirs["verdicts"] == {unit_id: {"state": "unknown", "reason": ""}}
    assert ours["verdicts"] == {unit_id: {"state": "rejected", "reason": "No"}}
