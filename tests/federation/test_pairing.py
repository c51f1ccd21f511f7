"""Invites, joining, and parting."""

import asyncio

import pytest

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import pairing, pulling
from cqnode.node.federation.pairing import Inviting, Joining
from cqnode.node.federation.peers import list_peers, remove_peer
from cqnode.node.home import read_key
from cqnode.schema.errors import Conflict, Invalid, RemoteError
from cqnode.schema.times import DAY_MS
from cqnode.sync.pairing import Invite
from support.homes import error_from, peer_of, served, synced
from support.signers import Organisation, id_of
from support.waiting import eventually


async def test_of_two_who_hold_one_invite_one_joins(start_site):
    acme, *joiners = [await start_site(name) for name in ("acme", "globex", "initech")]
    invite = await pairing.invite(acme.node, OPERATOR, Inviting())
    joins = (pairing.join(joiner.node, OPERATOR, invite, Joining()) for joiner in joiners)
    [refusal] = [
        one for one in await asyncio.gather(*joins, return_exceptions=True) if isinstance(one, Exception)
    ]
    assert "already used" in str(refusal)
    peers = [len(await list_peers(site.node, OPERATOR)) for site in (acme, *joiners)]
    assert peers in ([1, 1, 0], [1, 0, 1])


async def test_an_invite_that_is_expired_misdirected_or_ones_own_pairs_nobody(start_site):
    acme, globex = await start_site("acme"), await start_site("globex")
    invite = await pairing.invite(acme.node, OPERATOR, Inviting())
    for joiner, given, reason in [
        (globex, await pairing.invite(acme.node, OPERATOR, Inviting(ttl="0s")), "has expired"),
        (globex, invite.model_copy(update={"org": Organisation("other").org}), "another organisation"),
        (globex, invite.model_copy(update={"secret": "0" * 32}), "not this node's"),
        (globex, invite.model_copy(update={"same_org": True}), "did not certify"),
        (acme, await pairing.invite(acme.node, OPERATOR, Inviting()), "made by this organisation"),
    ]:
        with pytest.raises((RemoteError, Conflict), match=reason):
            await pairing.join(joiner.node, OPERATOR, given, Joining())
    assert await list_peers(globex.node, OPERATOR) == []
    assert globex.org != acme.org


async def test_an_invite_survives_mail_and_a_clipped_one_says_so(site):
    invite = await pairing.invite(site.node, OPERATOR, Inviting())
    text = str(invite)
    assert Invite.parse(f" {text[:70]}\r\n  {text[70:]}\n") == invite
    for damaged in (text[:-9], "", "https://cq.example.com", "cqinvite1.é"):
        with pytest.raises(Invalid, match="not a whole invite"):
            Invite.parse(damaged)


async def test_a_partners_invite_never_opens_the_private_feed(site, start_peer):
    """Whoever stole one of our node keys could otherwise pass an office's invite off as a partner's."""
    thief = await start_peer("globex")
    Organisation.__init__(thief, "globex", read_key(site.node.home.root_key))
    with pytest.raises(Conflict, match="--same-org"):
        await thief.pair_with(site)


async def test_a_partner_that_cannot_be_reached_still_pulls(start_site):
    acme, hidden, shy = [await start_site(name) for name in ("acme", "hidden", "shy")]
    await hidden.join(acme, url=f"{shy.url}/nowhere")
    await shy.join(acme, pull_only=True)
    await synced(acme, hidden, shy)
    assert not (await peer_of(acme.node, "shy"))["we_pull"]
    assert not (await peer_of(shy.node, "acme"))["they_pull"]


async def test_the_inviter_warns_of_nothing_while_the_joiner_is_still_storing_its_answer(
    start_site, monkeypatch, caplog
):
    acme, globex = await start_site("acme"), await start_site("globex")
    redeem = pairing.redeem

    async def has_failed():
        return any(peer.last_error for peer in await acme.node.store.read.peers.all())

    async def slowly(*arguments):
        reply = await redeem(*arguments)
        await eventually(has_failed)
        return reply

    monkeypatch.setattr(pairing, "redeem", slowly)
    monkeypatch.setattr(pulling, "_JOINING_MS", DAY_MS)
    await globex.join(acme)
    await synced(globex, acme)
    assert not await has_failed()
    assert "cannot pull" not in caplog.text


async def test_pairing_again_replaces_the_tokens(site, start_peer):
    peer = await start_peer("globex", site)
    old = peer.token
    await peer.pair_with(site)
    assert (await peer.pull(site, [site.org])).status == 200
    peer.token = old
    assert (await peer.pull(site, [site.org])).status == 401
    assert len(await list_peers(site.node, OPERATOR)) == 1


async def test_removing_a_peer_ends_its_open_long_poll_and_drops_its_units(site, start_peer):
    peer = await start_peer("globex", site)
    await peer.deliver(peer.unit())
    cursor = (await peer.pull(site, [site.org])).body.split(b'"')[3].decode()
    waiting = asyncio.create_task(peer.pull(site, [site.org], cursor=cursor, wait_seconds=50))
    await asyncio.sleep(0.1)
    assert not waiting.done()

    await remove_peer(site.node, OPERATOR, "GLOBEX")
    assert (await waiting).status == 401
    assert await served(site.node) == {}


async def test_a_removed_peer_is_told_and_its_units_can_be_kept(partners):
    acme, globex = partners
    await eventually(acme.agent.unit, unit_id := await globex.published())
    await remove_peer(acme.node, OPERATOR, globex.url, keep_trust=True)

    async def told():
        return "401" in (await error_from(globex.node, "acme") or "")

    await eventually(told)
    assert await acme.agent.unit(unit_id)


async def test_a_feed_token_opens_nothing_but_the_feed(site, start_peer):
    peer = await start_peer("globex", site)
    await peer.deliver(unit := peer.unit())
    holder = site.anonymous.using(peer.token)
    assert (await holder.get(f"/knowledge/{id_of(unit)}")).status == 401
    assert (await holder.post(f"/knowledge/{id_of(unit)}/confirmations")).status == 401
    assert (await site.anonymous.post("/federation/feed", {"organisations": [site.org]})).status == 401
