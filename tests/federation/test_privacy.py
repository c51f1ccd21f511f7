"""What a partner can observe."""

import asyncio
import base64
import json

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.knowledge import repairing, reviewing
from cqnode.sync.records import label_of
from support.homes import rule
from support.lessons import lesson
from support.signers import id_of


def payloads(answer):
    return [
        json.loads(base64.b64decode(json.loads(line)["payload"])) for line in answer.body.splitlines()[1:]
    ]


async def test_private_writes_change_nothing_that_a_partner_can_observe(site, start_peer):
    peer = await start_peer("globex", site)
    await peer.deliver(theirs := peer.unit())
    public = await site.published()
    everyone = [site.org, peer.org]

    async def observed():
        paths = [f"/knowledge/{public}", f"/knowledge/{public}/provenance", f"/knowledge/{id_of(theirs)}"]
        paths += ["/knowledge?domains=testing", "/knowledge?q=observation", "/knowledge/stats"]
        replies = [await site.anonymous.call("GET", path) for path in paths]
        return [(reply.status, reply.body) for reply in (await peer.pull(site, everyone), *replies)]

    before = await observed()
    cursor = json.loads(before[0][1].splitlines()[0])["cursor"]
    waiting = asyncio.create_task(peer.pull(site, everyone, cursor=cursor, wait_seconds=50))

    private, withdrawn = await site.approved(), await site.approved()
    await site.agent.propose()
    await site.agent.confirm(private)
    await site.admin.decide(withdrawn, "retract")
    await site.agent.flag(public, "duplicate", duplicate_of=private)
    await site.agent.flag(id_of(theirs), "duplicate", duplicate_of=private)
    await repairing.supersede(site.node, OPERATOR, public, private)
    await repairing.clear_flags(site.node, OPERATOR, public)
    await rule(site, (await start_peer("initech")).org, "review")

    assert await observed() == before
    assert not waiting.done()
    later = await site.published()
    assert [record["unit"][1] for record in payloads(await waiting)] == [later]


async def test_publishing_leaks_no_private_reference_vote_or_extension(site, start_peer):
    peer = await start_peer("globex", site)
    other = await site.approved()
    unit_id = await site.approved(lesson(extensions={"acme:customer": "Initech"}))
    await site.agent.confirm(unit_id)
    await site.agent.flag(unit_id, "duplicate", duplicate_of=other, detail="Seen at Initech")
    await site.admin.decide(unit_id, "publish")
    await (await site.member("bertha")).flag(unit_id, detail="Wrong at Initech")

    _, unit, vote = payloads(await peer.pull(site, [site.org]))
    common = {"kind", "org", "key", "time", "audience", "unit"}
    assert (unit.keys(), vote.keys()) == (common | {"content"}, common | {"id", "flag"})
    outside = await site.anonymous.get(f"/knowledge/{unit_id}")
    assert (outside.json["evidence"]["confidence"], outside.json["evidence"]["confirmations"]) == (0.35, 1)
    for secret in (other, "Initech", "bertha"):
        assert secret not in json.dumps([unit, vote, outside.json])


async def test_votes_and_blocks_stay_home_when_they_should(start_site, start_peer):
    site = await start_site("acme", share_votes=False)
    peer = await start_peer("globex", site)
    await peer.deliver(liked := peer.unit(), blocked := peer.unit())
    await site.agent.confirm(id_of(liked))
    await reviewing.block(site.node, OPERATOR, id_of(blocked))
    assert await site.agent.has_confidence(id_of(liked), 0.6)
    assert await site.anonymous.has_confidence(id_of(liked), 0.5)
    assert [record["kind"] for record in payloads(await peer.pull(site, [site.org]))] == ["key"]


async def test_a_made_up_cursor_does_not_confirm_a_guess_at_a_private_record(site, start_peer):
    peer = await start_peer("globex", site)
    unit_id = await site.published(lesson(extensions={"acme:customer": "Initech"}))
    whole = await peer.pull(site, [site.org])
    private, public = [
        label_of(one.envelope.payload) for one in await site.node.store.read.records.on_units([unit_id])
    ]
    guessed = json.loads(whole.body.splitlines()[0])["cursor"].replace(public, private)
    assert (await peer.pull(site, [site.org], cursor=guessed)).body == whole.body
