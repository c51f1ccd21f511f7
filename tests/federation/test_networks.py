"""Real servers on two hosts: TLS, mDNS, moving, and a cut cable."""

import asyncio
import sys

import pytest
from zeroconf import ServiceStateChange

from cqnode.discovery.mdns import Neighbourhood
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.knowledge import reviewing
from cqnode.node.knowledge.voting import vote
from support.homes import error_from, peer_of, publish, served, serves
from support.lessons import lesson
from support.networks import Host, can_make_namespaces
from support.waiting import eventually

STOCK_CLIENT = """
import pathlib, sys, cq
with cq.Client(addr=sys.argv[1], local_db_path=pathlib.Path(sys.argv[2])) as client:
    print(client.query(["testing"]))
"""
ASK_DIRECTLY = """
import socket, sys, zeroconf
question = zeroconf.DNSOutgoing(0)
question.add_question(zeroconf.DNSQuestion("_cq._tcp.local.", 12, 1))
with socket.socket(type=socket.SOCK_DGRAM) as asking:
    asking.settimeout(1)
    asking.sendto(question.packets()[0], (sys.argv[1], 5353))
    print(asking.recv(9000))
"""


@pytest.fixture
def hosts(engine):
    if engine.name != "sqlite":
        pytest.skip("the database server is outside the namespaces")
    if not can_make_namespaces():
        pytest.skip("making network namespaces needs Linux, root and iproute2")
    left, right = Host(), Host()
    left.connect(right)
    left.move_to("10.77.0.1")
    right.move_to("10.77.0.2")
    yield left, right
    left.remove()
    right.remove()


@pytest.fixture
def serve_on(start_server):
    def start(host, name, address="0.0.0.0"):
        return start_server(name, "--host", address, env={"CQNODE_MDNS": "true"}, prefix=host.prefix)

    return start


async def nearby(host, home, *options):
    return {one["name"]: one for one in (await host.cqnode(home, "discover", "--json", *options)).json}


async def pair(left, acme, right, globex):
    invite = (await left.cqnode(acme.home, "peer", "invite")).out.strip()
    await right.cqnode(globex.home, "peer", "join", invite)


async def test_two_hosts_find_each_other_pair_over_tls_and_agree_after_a_partition(
    hosts, serve_on, open_home
):
    left, right = hosts
    acme, globex = await asyncio.gather(serve_on(left, "acme"), serve_on(right, "globex"))
    ours, theirs = await open_home(acme.home), await open_home(globex.home)

    async def both_seen():
        found = await nearby(right, globex.home, "--interface", "eth0")
        return len(found) == 2 and found

    found = await eventually(both_seen)
    assert found["acme"]["url"] == acme.url
    assert acme.url.startswith("https://10.77.0.1:")
    assert (found["acme"]["relation"], found["globex"]["relation"]) == ("not paired", "this node")

    await pair(left, acme, right, globex)
    kept, withdrawn = await publish(ours), await publish(ours)
    await eventually(serves, theirs, kept, withdrawn)

    left.plug("down")
    await reviewing.retract(ours, OPERATOR, withdrawn)
    await vote(theirs, OPERATOR, kept)
    await vote(theirs, OPERATOR, withdrawn)
    from_acme, from_globex = await publish(ours), await publish(theirs)
    assert await served(ours) == {kept: 50, from_acme: 50}
    assert await served(theirs) == {kept: 60, withdrawn: 60, from_globex: 50}

    left.plug("up")

    async def agree():
        return await served(ours) == await served(theirs) == {kept: 60, from_acme: 50, from_globex: 50}

    await eventually(agree)


async def test_peers_that_both_moved_find_each_other_again(hosts, serve_on, open_home):
    left, right = hosts
    acme, globex = await asyncio.gather(serve_on(left, "acme"), serve_on(right, "globex"))
    await pair(left, acme, right, globex)
    acme.kill()
    globex.kill()

    # Each takes the other's address, on a new port, so that what either remembers leads nowhere.
    left.move_to("10.77.0.2")
    right.move_to("10.77.0.1")
    acme, globex = await asyncio.gather(serve_on(left, "acme"), serve_on(right, "globex"))
    ours, theirs = await open_home(acme.home), await open_home(globex.home)
    await eventually(serves, theirs, await publish(ours))
    await eventually(serves, ours, await publish(theirs))
    assert (await peer_of(theirs, "acme"))["url"] == acme.url
    assert await error_from(theirs, "acme") is None


async def test_stock_clients_trust_the_nodes_own_certificate_as_doctor_says(
    hosts, serve_on, open_home, tmp_path
):
    left, right = hosts
    acme = await serve_on(left, "acme", left.address)
    node = await open_home(acme.home)
    await publish(node, lesson("Served over TLS"))
    findings = {one["check"]: one for one in (await left.cqnode(acme.home, "doctor", "--json")).json}
    certificate = acme.home / "keys" / "tls.crt"
    assert findings["server"]["level"] == "ok"
    assert f"copy {certificate}" in findings["certificate"]["remedy"]
    assert f"--pin {node.identity.facts.pin}" in findings["certificate"]["remedy"]

    client = sys.executable, "-c", STOCK_CLIENT, acme.url, tmp_path / "local.db"
    wary = await right.run(*client, code=None, XDG_CACHE_HOME=tmp_path)
    assert "CERTIFICATE_VERIFY_FAILED" in wary.out + wary.err
    told = await right.run(*client, XDG_CACHE_HOME=tmp_path, SSL_CERT_FILE=certificate)
    assert "Served over TLS" in told.out


async def test_a_node_on_loopback_is_found_from_its_machine_and_from_no_other(hosts, serve_on, tmp_path):
    left, right = hosts
    await serve_on(left, "hidden", "127.0.0.1")
    found = await eventually(nearby, left, tmp_path / "visitor")
    assert found["hidden"]["url"].startswith("http://127.0.0.1:")

    ask = sys.executable, "-c", ASK_DIRECTLY
    here, afar, browsed = await asyncio.gather(
        left.run(*ask, "127.0.0.1"),
        right.run(*ask, left.address, code=1),
        nearby(right, tmp_path / "visitor"),
    )
    assert "hidden" in here.out
    assert "timed out" in afar.err
    assert browsed == {}
    refused = await right.cqnode(tmp_path / "visitor", "discover", "--interface", "wlan7", code=1)
    assert "eth0 (10.77.0.2)" in refused.err


async def test_beyond_256_nodes_the_one_heard_longest_ago_is_forgotten():
    class Unplugged(Neighbourhood):
        async def _resolve(self, instance):
            return instance

    neighbourhood = Unplugged(zeroconf=None, interfaces=[])
    first, second, *others, extra = [f"node-{number}" for number in range(257)]
    for name in (first, second, *others):
        neighbourhood._heard(name, ServiceStateChange.Added)
    neighbourhood._heard(first, ServiceStateChange.Updated)
    assert len(await neighbourhood.sightings()) == 256

    neighbourhood._heard(extra, ServiceStateChange.Added)
    assert set(await neighbourhood.sightings()) == {first, *others, extra}
