"""Whether this node and each peer answer, now, as themselves, and how pulling has been going."""

import asyncio

from cqnode.discovery.addresses import is_loopback
from cqnode.discovery.transport import Endpoint, Transport
from cqnode.node.doctor.findings import Finding, fault, ok, warning
from cqnode.node.node import Node
from cqnode.node.store.peers import Peer
from cqnode.schema.errors import RemoteError
from cqnode.schema.times import MINUTE_MS, duration_text, now_ms, rfc3339
from cqnode.sync.hello import greet

MAX_SKEW_MS = 5 * MINUTE_MS
_PAIR_AGAIN = "Pair again with a new invite"


async def check_serving(node: Node) -> list[Finding]:
    facts = node.identity.facts
    if not facts.url:
        return [warning("server", "This node has not served yet", "Start it with `cqnode serve`")]
    try:
        async with Transport() as transport:
            hello, _ = await greet(transport, Endpoint(facts.url, facts.pin or None), facts.organisation)
    except RemoteError as error:
        remedy = "Start it with `cqnode serve`. Behind a proxy with TLS, add --plain-http and --public-url"
        return [warning("server", f"This node does not answer at its address: {error}", remedy)]
    if hello.node != facts.node:
        return [fault("server", f"Another node answers at {facts.url}", "Serve with the right --public-url")]
    return [ok("server", f"It answers at {facts.url}")]


async def check_peers(node: Node) -> list[Finding]:
    peers = await node.store.read.peers.all()
    async with Transport() as transport:
        reports = await asyncio.gather(*(_check_peer(node, transport, peer) for peer in peers))
    return [finding for report in reports for finding in report]


async def _check_peer(node: Node, transport: Transport, peer: Peer) -> list[Finding]:
    check = f"peer {peer.name}"
    if node.identity.trust.is_expelled(peer.org, peer.node):
        remedy = f"Have its admin run `cqnode identity rotate`, or run `cqnode peer remove {peer.id}`"
        return [fault(check, "All its keys were revoked", remedy)]
    if not peer.token:
        return [ok(check, "It pulls from us, and we do not pull from it")]
    findings = await _probe(transport, peer, check)
    if peer.refused:
        remedy = "Show this to its admin. For a cap, raise max_records_per_partner"
        message = f"{peer.refused} record(s) refused, last: {peer.last_refusal}"
        findings.append(warning(check, message, remedy))
    return findings


async def _probe(transport: Transport, peer: Peer, check: str) -> list[Finding]:
    unreachable = (
        "Check that it runs and that its port is open. It can still pull from us. "
        "If it is never to be reached, have it pair again with `cqnode peer join --pull-only`"
    )
    if not peer.url:
        return [fault(check, "Its address is not known", unreachable)]
    try:
        hello, _ = await greet(transport, Endpoint(peer.url, unverified=True), peer.org)
    except RemoteError as error:
        elsewhere = "If it is on another machine, it must serve with --host or --public-url. "
        return [fault(check, str(error), elsewhere * is_loopback(peer.url) + unreachable)]

    if hello.node != peer.node:
        findings = [fault(check, f"Another node of its organisation answers at {peer.url}", _PAIR_AGAIN)]
    elif peer.last_error:
        remedy = "The server retries each minute. `Invalid API key` means that it removed us: pair again"
        findings = [fault(check, f"It answers, but the last pull failed: {peer.last_error}", remedy)]
    else:
        pulled = rfc3339(peer.last_contact_at) if peer.last_contact_at else "never"
        findings = [ok(check, f"It answers at {peer.url}. Last pulled: {pulled}")]
    if abs(skew := hello.time - now_ms()) > MAX_SKEW_MS:
        span = duration_text(round(abs(skew) / MINUTE_MS) * MINUTE_MS)
        message = f"Its clock is {span} {'ahead of' if skew > 0 else 'behind'} ours"
        remedy = "Turn on NTP on both. Sync works, but the times shown mislead"
        findings.append(warning(check, message, remedy))
    return findings
