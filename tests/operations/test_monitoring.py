"""`/metrics`, the log, and request ids."""

import asyncio
import json
import logging
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cqnode.node.accounts.caller import Role
from cqnode.node.monitoring.logs import EventFormatter
from cqnode.node.store import following
from cqnode.node.store.sequence import Topic
from support.lessons import lesson
from support.load import agent_on
from support.waiting import eventually

TOKEN = "a-token-for-prometheus"


async def scrape(site, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with site.agent.session.get(f"{site.url}/metrics", headers=headers) as response:
        return response.status, await response.text()


async def figures(site):
    """By name, then the labels' values in the order of the labels' names."""
    families = text_string_to_metric_families((await scrape(site))[1])
    return {
        (
            sample.name,
            *(value for name, value in sorted(sample.labels.items()) if name != "peer_id"),
        ): sample.value
        for family in families
        for sample in family.samples
    }


async def test_metrics_need_the_token_or_an_admin(start_site):
    site, without = await start_site("acme", metrics_token=TOKEN), await start_site("globex")
    reviewer = await site.signed_in("rae", Role.REVIEWER)
    tokens = (None, "wrong", "ü", site.agent.token, reviewer.token, site.admin.token, TOKEN)
    assert [(await scrape(site, token))[0] for token in tokens] == [401, 401, 401, 401, 403, 200, 200]
    assert [(await scrape(without, token))[0] for token in (None, " ", "None")] == [401] * 3


async def test_metrics_count_requests_by_route_and_show_the_queue(start_site):
    site = await start_site("acme", metrics_token=TOKEN)
    unit_id = await site.approved()
    await site.agent.propose()
    for path in (f"/knowledge/{unit_id}", "/knowledge/ku_0", "/knowledge/ku_1", "/zebra/a", "/zebra/b"):
        await site.agent.get(path)

    seen = await figures(site)
    one_unit = "GET", "/api/v1/knowledge/{unit_id}"
    assert [seen["cqnode_http_requests_total", *one_unit, status] for status in ("200", "404")] == [1, 2]
    assert seen["cqnode_http_request_seconds_bucket", "+Inf", *one_unit] == 3
    assert seen["cqnode_http_request_seconds_sum", *one_unit] > 0
    assert [seen["cqnode_units", status] for status in ("pending", "approved", "rejected")] == [1, 1, 0]
    assert seen["cqnode_http_requests_in_flight",] == seen["cqnode_database_up",] == 1
    assert not [key for key in seen if unit_id in str(key) or "zebra" in str(key)]


async def test_metrics_show_each_peers_lag_and_refused_records(start_site):
    site = await start_site("acme", metrics_token=TOKEN, max_records_per_partner=3)
    partner = await start_site("globex")
    await site.join(partner)
    for _ in range(4):
        await partner.published()

    async def once(name, holds):
        seen = await figures(site)
        return holds(seen[name, "globex"]) and seen

    healthy = await eventually(once, "cqnode_peer_records_refused_total", lambda count: count >= 1)
    assert healthy["cqnode_peer_up", "globex"] == 1
    assert healthy["cqnode_peer_records_received_total", "globex"] >= 1
    await partner.stop()
    lag = (await eventually(once, "cqnode_peer_up", lambda up: not up))["cqnode_peer_lag_seconds", "globex"]
    await eventually(once, "cqnode_peer_lag_seconds", lambda later: later > lag)


async def test_health_fails_when_the_store_hangs_and_metrics_still_answer(start_site, monkeypatch):
    monkeypatch.setattr(following, "CHECK_TIMEOUT_SECONDS", 0.05)
    site = await start_site("acme", metrics_token=TOKEN)
    stuck, freed = asyncio.Event(), asyncio.Event()

    async def hang():
        stuck.set()
        await freed.wait()

    site.node.store.follow(Topic.UNITS, hang)
    proposing = asyncio.create_task(site.agent.propose())
    await stuck.wait()
    try:
        assert (await site.anonymous.get("/health")).status == 503
        assert (await figures(site))["cqnode_database_up",] == 0
    finally:
        freed.set()
    await proposing


async def test_the_json_log_ties_events_to_requests_and_holds_no_secret_or_text(start_server, http):
    server = await start_server("acme", env={"CQNODE_LOG_FORMAT": "json", "CQNODE_ACCESS_LOG": "true"})
    agent = await agent_on(server, http)
    taken = await agent.post("/knowledge", lesson("Zebras sleep standing"))
    await agent.call("GET", "/knowledge?domains=zebras&q=zebras", headers={"X-Request-Id": "from-the-proxy"})
    await agent.call("GET", "/zebras/1", headers={"X-Request-Id": 'zebras" level=error'})
    await agent.post("/auth/login", {"username": "agent", "password": "zebras"})
    reader, writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
    writer.write(f"GET / HTTP/1.1\r\nAuthorization: Bearer {agent.token}\0\r\n\r\n".encode())
    assert b" 400 " in await reader.read()
    writer.close()

    events = [json.loads(line) for line in server.log.splitlines()]
    by_request = {event.get("request_id"): event for event in events}
    proposal = by_request[taken.headers["X-Request-Id"]]
    assert (proposal["method"], proposal["route"], proposal["status"]) == ("POST", "/api/v1/knowledge", 201)
    assert by_request["from-the-proxy"]["status"] == 200
    assert not [text for text in ("zebras", agent.token[-52:], "code=") if text in server.log.lower()]


@pytest.mark.parametrize("format", ["text", "json"])
async def test_an_unexpected_failure_is_logged_by_request_id_without_its_words(site, caplog, format):
    caplog.handler.setFormatter(EventFormatter(format))
    caplog.set_level(logging.INFO, "cqnode")
    await site.agent.get("/health")
    assert caplog.text == ""

    async def fail():
        raise ValueError("Zebras sleep standing")

    site.node.store.check = fail
    answer = await site.anonymous.get("/health")
    request_id = answer.headers["X-Request-Id"]
    assert answer.status == 500 and request_id in answer.json["detail"]
    failure, request = caplog.text.splitlines()
    assert request_id in failure and request_id in request and "ValueError" in failure
    assert "Zebras" not in caplog.text


async def test_the_manual_lists_exactly_the_metrics_that_there_are(start_site):
    site = await start_site("acme", metrics_token=TOKEN)
    served = set(re.findall(r"^# TYPE (cqnode_\w+)", (await scrape(site))[1], re.MULTILINE))
    manual = (Path(__file__).parents[2] / "docs" / "operating.md").read_text(encoding="utf-8")
    assert served == set(re.findall(r"^\| `(cqnode_\w+)`", manual, re.MULTILINE))
