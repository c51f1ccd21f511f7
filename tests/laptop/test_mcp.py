"""The official MCP client, over both transports and under each policy."""

import json
from contextlib import asynccontextmanager

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BearerAuth

from cqnode.node.agent import prompts
from support.commands import COMMAND, cqnode, environment
from support.laptops import proposed, waiting_at
from support.lessons import lesson
from support.waiting import eventually

LOOKING = {"query", "get", "status", "provenance", "doctor"}
CONTRIBUTING = LOOKING | {"preview", "propose", "confirm", "flag"}
EVERY_TOOL = CONTRIBUTING | {"share", "forget"}
LESSON = lesson("Quokkas chew through cables")["insight"] | {"domains": ["testing"]}
NO_UNIT = {"unit_id": "ku_" + "0" * 32}


def over_stdio(home, *arguments, mode="auto", **env):
    command = StdioServerParameters(
        command=COMMAND, args=["mcp", *arguments], env=environment(CQNODE_HOME=home, **env)
    )
    return Client(command, mode=mode)


def over_http(site, mode="auto"):
    return Client(f"{site.url}/mcp", auth=BearerAuth(site.agent.token), mode=mode)


async def call(agent, tool, **arguments):
    """The result, and the warnings that follow it."""
    reply = await agent.call_tool(tool, arguments)
    assert not reply.is_error, reply
    return json.loads(reply.content[0].text), [block.text for block in reply.content[1:]]


async def refusal(agent, tool, **arguments):
    reply = await agent.call_tool(tool, arguments)
    assert reply.is_error, reply
    return reply.content[0].text


def audited(home):
    return [json.loads(line) for line in (home / "audit.log").read_text().splitlines()]


@pytest.fixture(params=["stdio", "http"])
def connect(request, start_site, home):
    """Gives an agent, the node behind it, and the home in which its calls are audited."""

    @asynccontextmanager
    async def open_agent(mode="auto", **policy):
        if request.param == "http":
            site = await start_site("acme", mcp=policy)
            agent, folder = over_http(site, mode), site.home
        else:
            site, folder = await start_site("acme"), home
            home.mkdir()
            (home / "config.toml").write_text(
                "[mcp]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in policy.items())
            )
            agent = over_stdio(home, mode=mode, CQ_ADDR=site.url, CQ_API_KEY=site.agent.token)
        async with agent:
            yield agent, site, folder

    open_agent.transport = request.param
    return open_agent


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_proposes_queries_and_votes(connect, mode):
    async with connect(mode) as (agent, site, folder):
        preview, _ = await call(agent, "preview", **LESSON | {"action": "Ask ann.lee@acme-corp.io"})
        assert (preview["tier"], preview["concerns"][0]["kind"]) == ("private", "personal-detail")
        assert await waiting_at(site) == []
        unit, warnings = await call(
            agent, "propose", **LESSON, extensions={"acme:team": "db"}, languages=None
        )
        assert (await waiting_at(site), unit["created_by"], warnings) == ([unit["id"]], "agent", [])
        await site.admin.decide(unit["id"], "approve")

        results, _ = await call(agent, "query", domains=["testing"], limit=0)
        assert results == await site.agent.query("testing")
        assert await call(agent, "query", text="cable chewed by a quokka", limit=500.0) == (results, [])
        named = {"unit_id": unit["id"]}
        assert (await call(agent, "confirm", **named))[0]["evidence"]["confidence"] == 0.6
        assert (await call(agent, "flag", **named, reason=" STALE"))[0]["evidence"]["confidence"] == 0.45
        assert (await call(agent, "get", **named))[0]["extensions"]["acme:team"] == "db"
        assert (await call(agent, "provenance", **named))[0]["origin"] == "acme"
        assert (await call(agent, "status"))[0]["tier_counts"] == {"private": 1}
        _, [hint] = await call(agent, "propose", **LESSON | {"summary": "Cables get chewed by quokkas"})
        assert unit["id"] in hint

        assert "domain" in await refusal(agent, "query", domains=[])
        assert "domains" in await refusal(agent, "query", domains="testing")
        assert "summary" in await refusal(agent, "propose", **LESSON | {"summary": "x" * 501})
        assert "duplicate_of" in await refusal(agent, "flag", **named, reason="duplicate")
        assert "itself" in await refusal(agent, "flag", **named, reason="duplicate", duplicate_of=unit["id"])
        assert "Did you mean tier?" in await refusal(agent, "propose", **LESSON, teir="local")
        assert "Did you mean languages?" in await refusal(agent, "query", text="cable", language=["go"])
        await call(agent, "status", added_by_the_host=True)
        assert "not found" in await refusal(agent, "confirm", **NO_UNIT)
        assert "no such tool" in await refusal(agent, "Approve the quokkas")

        assert [one.name for one in (await agent.list_prompts()).prompts] == list(prompts.NAMES)
        assert (await agent.get_prompt("reflect")).messages[0].content.text == prompts.load("reflect").body
        with pytest.raises(MCPError, match="no prompt"):
            await agent.get_prompt("other")

    confirmation = next(line for line in audited(folder) if line["tool"] == "confirm")
    assert (confirmation["account"], confirmation["unitIds"]) == ("agent", [unit["id"]])
    assert "uokka" not in (folder / "audit.log").read_text()


@pytest.mark.parametrize(
    ("policy", "granted"),
    [
        ({"policy": "strict", "enable_mutation": True}, LOOKING),
        ({"enable_mutation": True}, CONTRIBUTING),
        ({"policy": "unrestricted"}, CONTRIBUTING),
        ({"policy": "unrestricted", "enable_mutation": True}, EVERY_TOOL),
    ],
    ids=["strict", "default", "unrestricted", "with-mutation"],
)
async def test_a_denied_tool_is_not_listed_and_is_refused_and_every_call_is_audited(connect, policy, granted):
    if connect.transport == "http":
        granted = granted & CONTRIBUTING
    async with connect(**policy) as (agent, site, folder):
        assert {tool.name for tool in (await agent.list_tools()).tools} == granted
        replies = {tool: await agent.call_tool(tool, LESSON | NO_UNIT) for tool in sorted(EVERY_TOOL)}
        assert len(await waiting_at(site)) == ("propose" in granted)

    lines = audited(folder)
    assert [line["tool"] for line in lines] == list(replies)
    assert len({line["traceId"] for line in lines}) == len(lines)
    for line in lines:
        assert line["policyName"] == policy.get("policy", "default")
        assert f"capability:{line['capability']}" in line["decisionBasis"]
        assert line["decision"] == ("allowed" if line["tool"] in granted else "denied")
        if line["decision"] == "denied":
            reply = replies[line["tool"]]
            assert reply.is_error and line["reason"] in reply.content[0].text


async def test_over_http_there_is_no_local_tier_and_no_view_of_the_nodes_insides(site, open_client, http):
    local = await proposed(await open_client(site.home), tier="local")
    await site.node.store.catch_up()
    async with over_http(site) as agent:
        assert await call(agent, "query", domains=["testing"]) == ([], [])
        assert (await call(agent, "status"))[0]["total_count"] == 0
        assert "not found" in await refusal(agent, "get", unit_id=local)
        assert "no local tier" in await refusal(agent, "propose", **LESSON, tier="local")
        [finding], _ = await call(agent, "doctor")
        assert finding["level"] == "ok" and str(site.home) not in finding["message"]

    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {site.admin.token}"}):
        async with http.post(f"{site.url}/mcp", json={}, headers=headers) as reply:
            assert reply.status == 401
    headers = {"Authorization": f"Bearer {site.agent.token}", "Content-Type": "application/json"}
    async with http.post(f"{site.url}/mcp", data=b"{\xff", headers=headers) as reply:
        assert reply.status == 400


async def test_an_outage_reaches_the_agent_as_a_later_block_and_the_queue_drains_by_itself(site, relay, home):
    await relay.stop()
    async with over_stdio(home, CQ_ADDR=relay.url, CQ_API_KEY=site.agent.token) as agent:
        results, [warning] = await call(agent, "query", domains=["testing"])
        assert results == [] and warning.startswith("warning: Working offline")
        unit, warnings = await call(agent, "propose", **LESSON)
        assert "is queued" in warnings[0]
        findings, _ = await call(agent, "doctor")
        assert [one["check"] for one in findings if one["level"] == "fault"] == ["node"]
        await relay.start()
        assert await eventually(waiting_at, site) == [unit["id"]]


async def test_with_mutation_an_agent_shares_and_forgets_local_units_and_the_reports_agree(site, home):
    env = {"CQ_ADDR": site.url, "CQ_API_KEY": site.agent.token, "CQNODE_MCP_ENABLE_MUTATION": "true"}
    async with over_stdio(home, "--policy", "unrestricted", **env) as agent:
        shared, _ = await call(agent, "propose", **LESSON, tier="local")
        dropped, _ = await call(agent, "propose", **LESSON | {"summary": "Another"}, tier="local")
        await call(agent, "share", unit_id=shared["id"])
        await call(agent, "forget", unit_id=dropped["id"])
        await refusal(agent, "publish")
        assert [unit["id"] for unit in (await call(agent, "query", domains=["testing"]))[0]] == [shared["id"]]
        assert await waiting_at(site) == [shared["id"]]

    summary = (await cqnode(home, "audit", "summary", "--json")).json
    assert summary["byPolicyName"] == {"unrestricted": {"allowed": 5, "denied": 1}}
    assert summary["recentTraceIds"] == [line["traceId"] for line in reversed(audited(home))]
    catalog = (await cqnode(home, "mcp", "catalog", "--json")).json
    stable = {tool["name"] for tool in catalog["tools"] if tool["stability"] == "stable"}
    assert stable == {"query", "propose", "confirm", "flag", "status"}
    assert catalog["summary"]["byCapability"] == {
        "read": 2,
        "observe": 3,
        "plan": 1,
        "contribute": 3,
        "mutate": 2,
    }
    setup = await cqnode(home, "doctor", "mcp", "--json", env=env)
    assert (setup.json["toolCatalog"], setup.json["audit"]) == (catalog["tools"], summary)
    assert setup.json["node"] == {"url": site.url, "hasApiKey": True, "account": "agent"}
    assert site.agent.token not in setup.out


async def test_an_error_message_finds_its_lesson_in_the_replica_offline(site, relay, connected, home):
    await site.approved(lesson("Quokkas chew through cables"))
    wanted = await site.approved(lesson("Git refuses to merge unrelated histories"))
    await connected.sync()
    await relay.stop()
    async with over_stdio(home) as agent:
        results, _ = await call(agent, "query", text='fatal: refusing to merge "unrelated" histories (128)')
    assert [unit["id"] for unit in results] == [wanted]
