"""A peer that misbehaves is reported, and no other peer waits for it."""

import asyncio
import gzip
import itertools

import pytest
from aiohttp import web

from cqnode.discovery.transport import Transport
from cqnode.node.federation.pulling import PeerLink
from cqnode.sync.puller import Puller
from support.homes import error_from, peer_of
from support.peers import page
from support.signers import id_of
from support.waiting import eventually


def replying(**response):
    async def answer(request):
        return web.Response(**response)

    return answer


def streaming(chunk, pause):
    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(chunk)
            await asyncio.sleep(pause)

    return answer


def paging(cursors, lines):
    async def answer(request):
        return page(str(next(cursors)), lines)

    return answer


FAULTS = {
    "blank": (lambda _: replying(), "not a feed page"),
    "html": (lambda _: replying(text="<html>Sign in to the guest network"), "not a feed page"),
    "cut short": (lambda _: replying(body=b'{"cursor":"1","records":2}\n{}\n'), "cut short"),
    "oversized": (lambda _: replying(body=bytes(9 * 2**20)), "longer than"),
    "compressed": (
        lambda _: replying(body=gzip.compress(bytes(20 * 2**20), 1), headers={"Content-Encoding": "gzip"}),
        "longer than",
    ),
    "endless": (lambda _: streaming(bytes(2**20), 0), "longer than"),
    "slow": (lambda _: streaming(b" ", 0.05), "did not answer in time"),
    "failing": (lambda _: replying(status=500, text='{"detail":"out of order"}'), "500: out of order"),
    "redirecting": (lambda peer: replying(status=307, headers={"Location": peer.url}), "a redirect"),
    "stuck": (lambda peer: paging(itertools.repeat(1), peer.lines), "does not advance"),
    "circular": (lambda peer: paging(itertools.count(), peer.lines * 400), "repeats itself"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_faulty_feed_is_reported_while_another_peer_is_pulled(site, start_peer, monkeypatch, fault):
    if fault == "slow":
        monkeypatch.setattr("cqnode.sync.puller.PAGE_TIMEOUT_SECONDS", 0.5)
    answer, reason = FAULTS[fault]
    faulty = await start_peer("faulty")
    faulty.answer = answer(faulty)
    await faulty.pair_with(site)

    sound = await start_peer("sound", site)
    await sound.deliver(unit := sound.unit())
    assert await site.agent.unit(id_of(unit))
    assert reason in await eventually(error_from, site.node, "faulty")


async def test_a_peer_that_never_answers_delays_nobody_and_is_pulled_once_it_does(site, start_peer):
    silent, may_answer = await start_peer("silent"), asyncio.Event()
    honestly = silent.answer

    async def late(request):
        await may_answer.wait()
        return await honestly(request)

    silent.answer = late
    await silent.pair_with(site)
    sound = await start_peer("sound", site)
    await sound.deliver(sound.unit())
    assert (await peer_of(site.node, "silent"))["last_contact_at"] is None

    may_answer.set()
    await silent.deliver(unit := silent.unit())
    assert await site.agent.unit(id_of(unit))


async def test_a_false_hint_gets_no_token_and_a_true_one_finds_the_peer(partners, start_peer, open_home):
    acme, globex = partners
    stranger, boaster = await start_peer("stranger"), await start_peer("boaster")
    boaster.org, boaster.node = acme.org, acme.node.identity.facts.node
    hints, old_url = [stranger.url, boaster.url], acme.url
    await eventually(globex.agent.unit, await acme.published())
    await acme.stop()
    await globex.stop()  # So that acme cannot simply tell it where it went.
    await acme.start(port=0)
    unit_id = await acme.published()

    async def find(node_id):
        assert node_id == boaster.node
        return hints

    node = await open_home(globex.home)
    async with Transport() as transport:
        [row] = await node.store.read.peers.all()
        link = PeerLink(node, row, find)
        pulling = node.spawn(Puller(transport, link, link, page_records=100).run())

        async def reported():
            return "could not prove who it is" in (await error_from(node, "acme") or "")

        await eventually(reported)
        assert "belongs to another organisation" in await error_from(node, "acme")
        assert (await peer_of(node, "acme"))["url"] == old_url

        hints.append(acme.url)
        await eventually(node.store.read.units.get, unit_id)
        pulling.cancel()
    for impostor in (stranger, boaster):
        assert impostor.requests
        assert not any("Authorization" in headers for headers in impostor.requests)


async def test_a_peer_that_moved_says_so_when_it_pulls(partners):
    acme, globex = partners
    await eventually(globex.agent.unit, await acme.published())
    await acme.stop()
    await acme.start(port=0)
    await eventually(globex.agent.unit, await acme.published())

    async def address_is_new():
        return (await peer_of(globex.node, "acme"))["url"] == acme.url

    await eventually(address_is_new)
