"""Who sees which units, and how a unit moves between tiers."""

import asyncio

import pytest

from cqnode.node.accounts.caller import Role
from support.engines import OnSqlite
from support.lessons import lesson, write_lines

UNKNOWN = "ku_" + "0" * 32


async def all_that_is_seen(api, unit_ids):
    paths = ["/knowledge?domains=shared&domains=secret", "/knowledge?q=Observation", "/knowledge/stats"]
    paths += [f"/knowledge/{unit_id}{more}" for unit_id in unit_ids for more in ("", "/provenance")]
    return [(await api.call("GET", path)).body for path in paths]


async def test_private_work_changes_nothing_that_an_outsider_sees(site):
    public = await site.published(lesson(domains=["shared"], extensions={"team:area": "billing"}))
    before = await all_that_is_seen(site.anonymous, [public, UNKNOWN])

    private = await site.approved(lesson(domains=["shared", "secret"]))
    await site.agent.confirm(private)
    await site.agent.flag(public, "duplicate", duplicate_of=private)
    await site.cli("supersede", public, private)

    assert await all_that_is_seen(site.anonymous, [public, private]) == before
    assert not any(b"billing" in body or b"agent" in body for body in before)
    assert (await site.agent.unit(public))["superseded_by"] == private


@pytest.mark.parametrize(("setting", "seen"), [("none", None), ("public", 1), ("all", 2)])
async def test_the_operator_chooses_what_anonymous_callers_read(start_site, setting, seen):
    site = await start_site("acme", anonymous_read=setting)
    await site.approved()
    await site.published()
    answer = await site.anonymous.get("/knowledge", domains="testing")
    assert answer.status == 401 if seen is None else len(answer.json["data"]) == seen
    assert len(await site.agent.found("testing")) == 2


async def test_a_bad_key_is_refused_and_not_taken_for_none(site):
    answer = await site.anonymous.using(site.agent.token[:-4] + "aaaa").get("/knowledge", domains="testing")
    assert (answer.status, answer.json) == (401, {"detail": "Invalid API key"})


async def test_a_local_unit_is_on_no_route(start_site, tmp_path):
    site = await start_site("acme", on=OnSqlite())
    local = "ku_" + "1" * 32
    await site.cli(
        "import", write_lines(tmp_path / "local.jsonl", [lesson(id=local, tier="local")]), "--publish"
    )

    paths = [
        "/knowledge?domains=testing",
        "/knowledge/stats",
        "/review/queue",
        "/review/units",
        "/review/stats",
    ]
    for path in [*paths, f"/knowledge/{local}", f"/knowledge/{local}/provenance", f"/review/{local}"]:
        body = (await site.admin.call("GET", path)).body
        assert local.encode() not in body and b"testing" not in body, path
    for verb in ("approve", "publish", "retract"):
        assert (await site.admin.post(f"/review/{local}/{verb}")).status == 404
    assert (await site.agent.post(f"/knowledge/{local}/confirmations")).status == 404


async def test_only_a_reviewer_publishes_and_only_what_is_approved(site):
    unit_id = await site.agent.propose(lesson(nominate=True))
    assert (await site.admin.post(f"/review/{unit_id}/publish")).status == 409
    await site.admin.decide(unit_id, "approve")
    assert await site.anonymous.lacks(unit_id)
    await site.admin.decide(unit_id, "publish")
    assert (await site.anonymous.unit(unit_id))["tier"] == "public"


async def test_of_two_reviewers_who_decide_at_once_exactly_one_wins(site):
    other = await site.signed_in("second", Role.REVIEWER)
    for unit_id in await asyncio.gather(*(site.agent.propose() for _ in range(20))):
        approval, rejection = await asyncio.gather(
            site.admin.post(f"/review/{unit_id}/approve"), other.post(f"/review/{unit_id}/reject")
        )
        assert sorted([approval.status, rejection.status]) == [200, 409]
        assert await site.agent.lacks(unit_id) == (rejection.status == 200)


async def test_a_retracted_lesson_cannot_be_proposed_again(site):
    body = lesson()
    unit_id = await site.published(body)
    await site.admin.decide(unit_id, "retract")
    assert await site.agent.lacks(unit_id)
    answer = await site.agent.post("/knowledge", body)
    assert (answer.status, "was retracted" in answer.json["detail"]) == (422, True)


async def test_review_by_command(site):
    kept, dropped = await site.agent.propose(lesson("Clear\x1b[2J the cache")), await site.agent.propose()
    listed = (await site.cli("review", "list")).out
    assert (kept in listed, "\x1b" in listed) == (True, False)
    assert "Author: agent" in (await site.cli("review", "show", kept)).out

    await site.cli("review", "reject", dropped, "--reason", "Too vague")
    partly = await site.cli("review", "approve", dropped, kept, code=1)
    assert (partly.out, partly.err) == (
        f"Approved {kept}\n",
        f"Error: {dropped}: Knowledge unit already rejected\n",
    )

    await site.cli("publish", kept, "--accept-warnings")
    await site.agent.confirm(kept)
    await site.agent.flag(kept, "duplicate", detail="Seen elsewhere")
    assert "Seen elsewhere" in (await site.cli("review", "show", kept)).out
    traced = (await site.cli("provenance", kept, "--json")).json
    assert (traced["origin_id"], traced["tier"], traced["verified"]) == (site.org, "public", True)
    assert [(votes["organisation"], votes["confirmations"]) for votes in traced["votes"]] == [("acme", 1)]
