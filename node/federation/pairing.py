"""Pairing: one admin invites, the other joins, and each node ends with a token for the other's feed."""

from pathlib import Path
from typing import TypedDict

from cqnode.discovery.addresses import NodeUrl, is_loopback
from cqnode.discovery.transport import Endpoint, Transport
from cqnode.node.accounts.caller import Caller, Role, Scope
from cqnode.node.accounts.credentials import hash_secret, mint
from cqnode.node.federation.founding import found, key_record, root_key
from cqnode.node.federation.rulings import Stance, rule_on
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.settings import DurationMs
from cqnode.node.store.accounts import Credential
from cqnode.node.store.peers import OpenInvite, Peer
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict, Forbidden, RemoteError
from cqnode.schema.fields import Model, new_id
from cqnode.schema.times import DAY_MS, now_ms
from cqnode.sync.hello import Certificate, Hello, greet
from cqnode.sync.pairing import Invite, PairReply, PairRequest, nonce_for, redeem
from cqnode.sync.records import Signed, Verdict, digest_of


class Inviting(Model):
    same_org: bool = False
    url: NodeUrl | None = None
    ttl: DurationMs = DAY_MS


class Joining(Model):
    url: NodeUrl | None = None
    pull_only: bool = False


class Joined(TypedDict):
    peer: str
    organisation_id: str
    sharing: str


def sharing(same_org: bool, other: str, they_pull: bool = True) -> str:
    """What a pairing shares, in plain words."""
    if same_org:
        return f"This node and {other} will hold the same units, private ones too. Local units stay here."
    theirs = f"We will serve the public units of {other} and count their votes."
    ours = "They get our public units, our votes on public units, and the public records we hold of others."
    return f"{theirs} {ours if they_pull else 'They pull nothing from us.'} Nothing private is shared."


async def invite(node: Node, caller: Caller, how: Inviting, root_path: Path | None = None) -> Invite:
    caller.require(Role.ADMIN)
    await found(node)
    facts = node.identity.facts
    url = how.url or facts.url
    if not url:
        raise Conflict("This node has no address yet. Start it with `cqnode serve`, or give one with --url")
    pin = facts.pin if facts.pin and url.startswith("https:") else None
    made = Invite(url=url, org=facts.organisation, secret=new_id(), pin=pin, same_org=how.same_org)

    async def store(ledger: Ledger) -> None:
        if how.same_org:
            root_key(ledger, root_path)
        root = str(root_path.absolute()) if root_path else None
        opened = OpenInvite(hash_secret(made.secret), how.same_org, root, caller.name, ledger.now + how.ttl)
        await ledger.tables.invites.put(opened)

    await node.change(store)
    return made


async def _open_invite(tables: Tables, secret: str) -> OpenInvite:
    opened = await tables.invites.get(hash_secret(secret))
    if opened is None:
        raise Forbidden("This invite was already used, or is not this node's. Ask for a new one")
    if opened.expires_at <= now_ms():
        raise Forbidden("This invite has expired. Ask for a new one")
    return opened


async def accept(node: Node, request: PairRequest) -> PairReply:
    """The inviter's half. The invite's secret is the only credential."""
    await _open_invite(node.store.read, request.secret)
    hello, certified = request.proof.check(nonce_for(request.secret))

    async def pair(ledger: Ledger) -> PairReply:
        opened = await _open_invite(ledger.tables, request.secret)
        facts = ledger.identity.facts
        if hello.node == facts.node or certified.key in ledger.trust.revoked:
            raise Forbidden("A node cannot pair with itself, or with a key that was revoked")
        if hello.org == facts.organisation and not opened.same_org:
            raise Forbidden("Two nodes of one organisation pair with an invite made with --same-org")
        certificate = None
        if opened.same_org and hello.org != facts.organisation:
            root = root_key(ledger, Path(opened.root_path) if opened.root_path else None)
            signed = key_record(ledger, root, certified.record.subject, hello.node)
            await ledger.add([signed])
            certificate = signed.envelope.to_json().decode()

        org = facts.organisation if opened.same_org else hello.org
        peer = _peer(org, hello, Endpoint(hello.url or "", hello.pin), request.token)
        credential, token = mint(Scope.FEED, peer.id)
        await _store_peer(ledger, peer, credential)
        await ledger.tables.invites.delete(opened.id)
        ledger.note(opened.inviter, "paired with", peer.name)
        return PairReply(token=token, certificate=certificate)

    return await node.change(pair)


async def join(node: Node, caller: Caller, given: Invite, how: Joining) -> Joined:
    caller.require(Role.ADMIN)
    await found(node)
    adopted = given.same_org and given.org != node.identity.trust.us
    if given.org == node.identity.trust.us and not given.same_org:
        raise Conflict("That is a partner's invite, made by this organisation. An office needs --same-org")
    if adopted:
        await _require_empty(node.store.read)

    endpoint = Endpoint(given.url, given.pin)
    async with Transport(node.settings.allow_plain_http) as transport:
        hello, certified = await greet(transport, endpoint, given.org)
        if certified.key in node.identity.trust.revoked:
            raise Conflict(f"{given.url} answered with a key that was revoked, {certified.record.subject}")
        peer = _peer(given.org, hello, endpoint, None)
        credential, token = mint(Scope.FEED, peer.id)
        proof = node.identity.prove(nonce_for(given.secret), how.url)
        reply = await redeem(transport, given, proof, None if how.pull_only else token)

    async def pair(ledger: Ledger) -> None:
        if adopted:
            await _adopt(ledger, given.org, reply.certificate)
        await _store_peer(ledger, peer._replace(token=reply.token), None if how.pull_only else credential)
        ledger.note(caller.name, "paired with", peer.name)

    await node.change(pair)
    if adopted:
        node.home.root_key.unlink(missing_ok=True)  # It was the root of an organisation that is no more.
    words = sharing(given.same_org, hello.name, not how.pull_only)
    if not how.pull_only and is_loopback(how.url or node.identity.facts.url) and not is_loopback(given.url):
        words += " This node serves on loopback, so another machine cannot pull from it: serve with --host."
    return Joined(peer=hello.name, organisation_id=given.org, sharing=words)


async def _require_empty(tables: Tables) -> None:
    if await tables.units.count_shared() or await tables.peers.all():
        raise Conflict(
            "Only a node with no units or peers can join another organisation. "
            "Export this one's units, join from a new --home, and import them there"
        )


async def _adopt(ledger: Ledger, org: str, certificate: str | None) -> None:
    await _require_empty(ledger.tables)
    facts = ledger.identity.facts
    certified = Certificate.read(certificate) if certificate else None
    if certified is None or (*certified.key, certified.record.node) != (org, facts.key, facts.node):
        raise RemoteError("The inviter did not certify this node's key")
    await ledger.tables.records.clear()
    await ledger.tables.facts.put(facts._replace(organisation=org))
    await ledger.reread_identity()
    await ledger.add([Signed(*certified)])


def _peer(org: str, hello: Hello, endpoint: Endpoint, token: str | None) -> Peer:
    """Its id is the same each time, so that pairing again replaces the tokens."""
    peer_id = digest_of(f"{org} {hello.node}".encode())
    return Peer(peer_id, org, hello.node, hello.name, now_ms(), token, endpoint.url or None, endpoint.pin)


async def _store_peer(ledger: Ledger, peer: Peer, credential: Credential | None) -> None:
    await ledger.tables.credentials.revoke_all(peer.id, [Scope.FEED], ledger.now)
    if credential:
        await ledger.tables.credentials.put(credential)
    await ledger.tables.peers.put(peer)
    ledger.tables.peers.announce()
    if peer.org not in ledger.trust.wanted():  # A narrower ruling, made beforehand, stands.
        await rule_on(ledger, peer.org, Stance(verdict=Verdict.TRUST))
