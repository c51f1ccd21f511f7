"""Copies, near copies and floods."""

import asyncio

from cqnode.node.accounts.caller import OPERATOR, Caller
from cqnode.node.knowledge.similarity import near_duplicates
from cqnode.schema.lessons import Content
from cqnode.sync.audience import Audience
from support.lessons import lesson

ORIGINAL = lesson(
    "Stripe webhooks need the raw request body",
    ["stripe", "webhooks"],
    detail="Signature verification fails once a JSON middleware has parsed and re-serialised the body.",
    action="Read the raw bytes before parsing, and verify the signature against those.",
)
REWORDED = lesson(
    "Verify Stripe webhook signatures on the raw body",
    ["stripe", "payments"],
    detail="If middleware parses the JSON first, the signature check fails.",
    action="Keep the raw request bytes for verification.",
)
SAME_TOPIC = lesson(
    "Stripe retries webhooks for three days",
    ["stripe", "webhooks"],
    detail="An endpoint that answers slowly gets the same event again.",
    action="Store each event id, and skip those already handled.",
)


async def queue(site):
    return [item["knowledge_unit"]["id"] for item in (await site.admin.get("/review/queue")).json["items"]]


async def test_a_reviewer_sees_near_matches_both_approved_and_waiting(site):
    original, same_topic = await site.approved(ORIGINAL), await site.approved(SAME_TOPIC)
    reworded = await site.agent.propose(REWORDED)
    twin = await site.agent.propose(REWORDED | {"domains": ["stripe"]})

    dossier = (await site.cli("review", "show", reworded, "--json")).json
    assert [unit["id"] for unit in dossier["similar"]] == [original]
    assert [unit["id"] for unit in dossier["similar_pending"]] == [twin]
    shown = (await site.cli("review", "show", reworded)).out
    assert original in shown and same_topic not in shown


async def test_a_proposer_is_shown_only_what_they_could_query(site):
    async def hints(caller, **options):
        return [
            unit["id"] for unit in await near_duplicates(site.node, caller, Content(**REWORDED), **options)
        ]

    outsider = Caller("", Audience.PUBLIC)
    original = await site.agent.propose(ORIGINAL)
    assert await hints(OPERATOR) == []
    await site.admin.decide(original, "approve")
    assert (await hints(OPERATOR), await hints(outsider)) == ([original], [])
    assert await hints(OPERATOR, excluding=original) == []
    await site.admin.decide(original, "publish")
    assert await hints(outsider) == [original]


async def test_a_copy_of_an_approved_unit_is_answered_with_that_unit(site):
    original = await site.approved(ORIGINAL)
    other = await site.member("other")
    answer = await other.post("/knowledge", ORIGINAL | {"domains": ["Webhooks", "stripe"]})
    assert answer.json["id"] == original
    assert "created_by" not in answer.json
    assert await queue(site) == []


async def test_a_copy_of_anothers_pending_unit_does_not_reveal_it(site):
    first = await site.agent.propose(ORIGINAL)
    second = await (await site.member("other")).propose(ORIGINAL)
    assert await site.agent.propose(ORIGINAL) == first
    assert await queue(site) == [first, second]


async def test_a_copy_of_a_rejected_unit_makes_no_queue_entry(site):
    rejected = await site.agent.propose(ORIGINAL)
    await site.admin.decide(rejected, "reject")
    assert await site.agent.propose(ORIGINAL) == rejected
    assert await (await site.member("other")).propose(ORIGINAL) != rejected
    assert await queue(site) == []


async def test_a_flood_is_capped_and_rejected_at_once(start_site):
    site = await start_site("acme", max_pending_per_account=5)
    answers = await asyncio.gather(*(site.agent.post("/knowledge", lesson()) for _ in range(12)))
    assert sorted(answer.status for answer in answers) == [201] * 5 + [503] * 7
    assert "waiting for review" in next(one for one in answers if one.status == 503).json["detail"]
    honest = await (await site.member("honest")).propose()

    await site.cli("review", "reject", "--author", "agent")
    assert await queue(site) == [honest]
    assert (await site.agent.post("/knowledge", lesson())).status == 201


async def test_a_proposer_on_the_command_line_is_told_of_a_near_match(site):
    original, same_topic = await site.approved(ORIGINAL), await site.approved(SAME_TOPIC)
    texts = [f"--{part}={text}" for part, text in REWORDED["insight"].items()]
    result = await site.cli("propose", "--domain", "stripe", *texts)
    assert original in result.out + result.err
    assert same_topic not in result.out + result.err
    assert len(await queue(site)) == 1


async def test_a_proposer_over_mcp_is_told_of_a_near_match(site):
    original, same_topic = await site.approved(ORIGINAL), await site.approved(SAME_TOPIC)
    call = {"name": "propose", "arguments": {"domains": ["stripe"], **REWORDED["insight"]}}
    async with site.agent.session.post(
        f"{site.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={
            "Authorization": f"Bearer {site.agent.token}",
            "Accept": "application/json, text/event-stream",
        },
    ) as response:
        reply = await response.text()
    assert f"much like {original}" in reply and same_topic not in reply
