"""cq's routes answer in cq's shapes, with its statuses and its words."""

import asyncio

import cq
import pytest

from support.lessons import lesson
from support.schemas import conforms

UNKNOWN = "ku_" + "0" * 32


async def test_the_node_document_leads_to_a_healthy_api(site, http):
    async with http.get(
        f"{site.url}/.well-known/cq-node.json", headers={"Authorization": "Bearer no"}
    ) as reply:
        document = conforms(await reply.json(), "node_discovery")
    assert document == {
        "version": 1,
        "api_base_url": f"{site.url}/api/v1",
        "api_version": "v1",
        "node_name": "acme",
    }
    assert conforms((await site.anonymous.get("/health")).json, "health") == {"status": "ok"}


async def test_a_proposal_is_private_and_pending_whatever_it_claims(site):
    claims = {"id": UNKNOWN, "tier": "public", "created_by": "admin", "evidence": {"confidence": 1}}
    extensions = {"team:area": "billing", "cqnode:provenance": {"origin": "someone else"}}
    answer = await site.agent.post(
        "/knowledge", lesson(domains=[" SQL ", "sql", ""], extensions=extensions, **claims)
    )

    unit = conforms(answer.json, "knowledge_unit")
    assert (answer.status, unit["tier"], unit["created_by"], unit["domains"]) == (
        201,
        "private",
        "agent",
        ["sql"],
    )
    assert unit["id"] != UNKNOWN
    assert unit["evidence"]["confidence"] == 0.5
    assert unit["extensions"] == {"team:area": "billing"}
    assert await site.agent.found("sql") == []


async def test_the_go_clients_nulls_are_taken_as_unset(site):
    body = lesson(
        context={"languages": None, "frameworks": None, "pattern": ""}, extensions=None, created_by=""
    )
    unit = await site.agent.unit(await site.approved(body))
    assert unit["context"] == {"languages": [], "frameworks": [], "pattern": ""}


async def test_votes_follow_cqs_arithmetic_and_name_nobody(site):
    unit_id, original = await site.approved(), await site.approved()
    confirmed = await site.agent.post(f"/knowledge/{unit_id}/confirmations", {"unit_id": unit_id})
    flag = {"reason": "duplicate", "duplicate_of": original, "detail": "Seen before"}
    flagged = await site.agent.post(f"/knowledge/{unit_id}/flags", flag)

    assert (confirmed.status, flagged.status) == (201, 201)
    assert conforms(confirmed.json, "knowledge_unit")["evidence"]["confidence"] == 0.6
    unit = conforms(flagged.json, "knowledge_unit")
    assert (unit["evidence"]["confidence"], unit["evidence"]["confirmations"]) == (0.45, 2)
    assert [sorted(flag) for flag in unit["flags"]] == [["duplicate_of", "reason", "timestamp"]]
    assert "created_by" not in unit
    reviewed = (await site.admin.get(f"/review/{unit_id}")).json["knowledge_unit"]
    assert (reviewed["created_by"], reviewed["flags"][0]["detail"]) == ("agent", "Seen before")


async def test_only_an_approved_unit_takes_votes(site):
    pending, rejected = await site.agent.propose(), await site.agent.propose()
    await site.admin.decide(rejected, "reject")
    for unit_id in (pending, rejected, UNKNOWN, "nonsense", "%00%ff"):
        for path, body in (("confirmations", None), ("flags", {"reason": "stale"})):
            answer = await site.agent.post(f"/knowledge/{unit_id}/{path}", body)
            assert (answer.status, answer.json) == (404, {"detail": "Knowledge unit not found"})


async def test_a_query_is_clamped_and_not_refused(site):
    await asyncio.gather(*(site.approved() for _ in range(55)))
    assert len(await site.agent.query("testing")) == 5
    assert len(await site.agent.query("testing", *map(str, range(60)), limit=500)) == 50
    assert await site.agent.query(" ") == []
    for params in ({}, {"domains": "testing", "limit": 0}, {"domains": "testing", "limit": "many"}):
        answer = await site.agent.get("/knowledge", **params)
        assert answer.status == 422
        assert set(answer.json["detail"][0]) == {"type", "loc", "msg", "input"}


async def test_case_and_separators_are_folded_and_other_marks_are_not(site):
    pooling = await site.approved(lesson(domains=["Connection_Pooling"]))
    plus, sharp = await site.approved(lesson(domains=["c++"])), await site.approved(lesson(domains=["c#"]))
    assert (
        await site.agent.found("connection-pooling")
        == await site.agent.found("CONNECTION pooling")
        == [pooling]
    )
    assert (await site.agent.found("c++"), await site.agent.found("C#")) == ([plus], [sharp])


async def test_stats_count_approved_units_only(site):
    await site.agent.propose(lesson(domains=["waiting"]))
    older, newer = (
        await site.approved(lesson(domains=["sql"])),
        await site.published(lesson(domains=["sql", "git"])),
    )
    await site.agent.flag(older)

    stats = conforms((await site.agent.get("/knowledge/stats")).json, "stats")
    assert [unit["id"] for unit in stats.pop("recent")] == [newer, older]
    assert stats == {
        "total_count": 2,
        "tier_counts": {"private": 1, "public": 1},
        "domain_counts": {"sql": 2, "git": 1},
        "confidence_distribution": {"0.0-0.3": 0, "0.3-0.5": 1, "0.5-0.7": 1, "0.7-1.0": 0},
    }


async def test_the_queue_is_oldest_first_and_a_unit_is_decided_once(site):
    first, second, third = [await site.agent.propose() for _ in range(3)]
    page = conforms(
        (await site.admin.get("/review/queue", limit=2, offset=1)).json, "review", "ReviewQueueResponse"
    )
    assert [item["knowledge_unit"]["id"] for item in page["items"]] == [second, third]
    assert (page["total"], page["offset"], page["limit"]) == (3, 1, 2)
    assert (await site.admin.get("/review/queue", limit=-1)).status == 422

    decision = conforms(
        (await site.admin.post(f"/review/{first}/approve")).json, "review", "ReviewDecisionResponse"
    )
    assert (decision["unit_id"], decision["status"], decision["reviewed_by"]) == (first, "approved", "admin")
    again = await site.admin.post(f"/review/{first}/reject")
    assert (again.status, again.json) == (409, {"detail": "Knowledge unit already approved"})
    assert (
        conforms((await site.admin.get(f"/review/{first}")).json, "review", "ReviewItem")["status"]
        == "approved"
    )
    assert (await site.admin.post(f"/review/{UNKNOWN}/approve")).status == 404


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["pending", "sure", "plain"]),
        ({"status": "approved"}, ["sure", "plain"]),
        ({"domain": "Plain"}, ["plain"]),
        ({"confidence_min": 0.6}, ["sure"]),
        ({"confidence_max": 0.6}, ["pending", "plain"]),
        ({"limit": 1}, ["pending"]),
    ],
)
async def test_reviewers_filter_units_newest_first(site, filters, expected):
    await site.approved(lesson(domains=["plain"]))
    await site.agent.confirm(await site.approved(lesson(domains=["sure"])))
    await site.agent.propose(lesson(domains=["pending"]))
    items = (await site.admin.get("/review/units", **filters)).json
    assert [
        conforms(item, "review", "ReviewItem")["knowledge_unit"]["domains"][0] for item in items
    ] == expected


async def test_review_stats_come_in_the_servers_shape_and_the_schemas(site):
    await site.approved()
    await site.admin.decide(await site.agent.propose(), "reject")
    await site.agent.propose()

    stats = (await site.admin.get("/review/stats")).json
    assert stats["counts"] == {"pending": 1, "approved": 1, "rejected": 1}
    assert stats["confidence_distribution"] == {"0.0-0.3": 0, "0.3-0.6": 1, "0.6-0.8": 0, "0.8-1.0": 0}
    assert sorted(event["type"] for event in stats["recent_activity"]) == ["approved", "proposed", "rejected"]
    days = stats["trends"]["daily"]
    assert [sum(day[what] for day in days) for what in ("proposed", "approved", "rejected")] == [3, 1, 1]
    assert len(days) == 30
    in_schema = (await site.admin.get("/review/stats", shape="schema")).json
    assert conforms(in_schema, "review", "ReviewStatsResponse")["confidence_distribution"][1]["count"] == 1


async def test_cqs_python_client_does_all_that_it_can(site, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CQ_API_KEY", site.agent.token)

    def with_client(use):
        with cq.Client(addr=site.url, local_db_path=tmp_path / "local.db") as client:
            return use(client)

    def run(use):
        return asyncio.to_thread(with_client, use)

    proposed = await run(
        lambda client: client.propose("Pin it", "It moves", "Pin it", ["ci"], languages=["go"])
    )
    await site.admin.decide(proposed.id, "approve")
    await run(lambda client: client.confirm(proposed.id, tier=proposed.tier))
    await run(lambda client: client.flag(proposed.id, cq.FlagReason.STALE, tier=proposed.tier))
    result = await run(lambda client: client.query(["ci"], languages=["go"], pattern="any", limit=500))
    assert ([unit.evidence.confidence for unit in result.units], result.warnings) == ([0.45], [])
    stats = await run(lambda client: client.status())
    assert (stats.total_count, stats.warnings) == (1, [])
