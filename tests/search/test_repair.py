"""Ageing, and mending what was flagged."""

import json

from cqnode.schema.times import DAY_MS, now_ms, rfc3339
from support.lessons import lesson, write_lines
from support.waiting import eventually


async def listed(site, **params):
    return [item["knowledge_unit"] for item in (await site.admin.get("/review/units", **params)).json]


def provenance(unit):
    return unit["extensions"]["cqnode:provenance"]


async def test_an_unconfirmed_unit_turns_stale_until_someone_confirms_it(start_site, tmp_path):
    site = await start_site("acme", stale_after="30d")

    def aged(ms):
        then = rfc3339(now_ms() - ms)
        return lesson(evidence={"confidence": 0.7, "first_observed": then, "last_confirmed": then})

    lessons = [aged(90 * DAY_MS), aged(30 * DAY_MS + 1000), aged(30 * DAY_MS - 3_600_000)]
    await site.cli("import", write_lines(tmp_path / "old.jsonl", lessons), "--approve")
    stale = await listed(site, only="stale")
    assert [unit["insight"] for unit in stale] == [lessons[1]["insight"], lessons[0]["insight"]]
    served = await site.agent.query("testing")
    assert {unit["id"] for unit in served if provenance(unit)["stale"]} == {unit["id"] for unit in stale}
    assert [unit["evidence"]["confidence"] for unit in served] == [0.7] * 3

    assert not provenance(await site.agent.confirm(stale[0]["id"]))["stale"]
    left = await site.cli("review", "list", "--only", "stale", "--json", env={"CQNODE_STALE_AFTER": "30d"})
    assert [item["knowledge_unit"] for item in left.json] == stale[1:]


async def test_flags_come_back_to_reviewers_with_their_detail_and_can_be_cleared(site):
    unit_id, _ = await site.approved(), await site.approved()
    await site.agent.flag(unit_id, "stale", detail="Fixed in version 4")
    [flagged] = await listed(site, only="flagged")
    assert (flagged["id"], flagged["flags"][0]["detail"]) == (unit_id, "Fixed in version 4")
    assert "Fixed in version 4" in (await site.cli("review", "show", unit_id)).out
    assert "Fixed in" not in json.dumps(await site.agent.unit(unit_id))

    await site.cli("review", "clear", unit_id)
    unit = await site.agent.unit(unit_id)
    assert (unit["flags"], unit["evidence"]["confidence"], provenance(unit)["disputed"]) == ([], 0.5, False)
    assert await listed(site, only="flagged") == []
    await (await site.member("other")).flag(unit_id)
    assert len(await listed(site, only="flagged")) == 1


async def test_editing_a_flagged_unit_makes_a_successor_in_its_tier(site):
    old = await site.published(lesson("Pin the driver to version three"))
    await site.agent.flag(old)
    edited = await site.cli("review", "edit", old, "--summary", "Pin the driver to version four", "--json")
    new = edited.json["knowledge_unit"]["id"]
    assert await site.anonymous.found("testing") == await site.anonymous.found(q="driver") == [new]
    assert (await site.anonymous.unit(old))["superseded_by"] == new
    assert await listed(site, only="flagged") == []
    assert [unit["id"] for unit in await listed(site, only="superseded")] == [old]


async def test_a_pending_unit_is_fixed_in_place_and_an_empty_edit_is_refused(site):
    unit_id = await site.agent.propose(lesson("Typo in teh summary"))
    await site.cli("review", "edit", unit_id, "--summary", "No typo", "--domain", "spelling")
    assert (
        "changes nothing" in (await site.cli("review", "edit", unit_id, "--summary", "No typo", code=1)).err
    )
    await site.admin.decide(unit_id, "approve")
    [unit] = await site.agent.query("spelling")
    assert (unit["id"], unit["insight"]["summary"]) == (unit_id, "No typo")


async def test_reviewers_filter_by_origin_and_day(start_site):
    acme, globex = await start_site("acme"), await start_site("globex")
    theirs, ours = await acme.published(), await globex.approved()
    await globex.join(acme)
    await eventually(globex.agent.unit, theirs)
    for origin, unit_id in {"ours": ours, "partners": theirs, acme.org: theirs}.items():
        assert [unit["id"] for unit in await listed(globex, origin=origin)] == [unit_id]
    day = (await globex.admin.get(f"/review/{ours}")).json["reviewed_at"][:10]
    assert [unit["id"] for unit in await listed(globex, status="approved", day=day)] == [ours]
    assert await listed(globex, day="2001-01-01") == []
