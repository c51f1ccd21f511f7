"""Certificates, pins, and serving behind a proxy."""

import asyncio
import socket
from datetime import timedelta

import pytest

from cqnode.discovery.transport import Endpoint, Transport
from cqnode.node import tls
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import pairing
from cqnode.node.home import Home
from cqnode.schema.errors import Invalid, RemoteError
from support.certificates import issue
from support.homes import peer_of, publish, serves
from support.waiting import eventually


def pin_of(files):
    return tls.load(tls.new_context(), files)


def test_its_own_certificate_stays_until_it_must_change_and_its_pin_stays_even_then(tmp_path, monkeypatch):
    home = Home(tmp_path)
    home.prepare()
    files = tls.keep_own(home, "10.0.0.5", ["localhost"])
    first, pin = files.certificate.read_bytes(), pin_of(files)

    assert tls.keep_own(home, "10.0.0.5", ["172.17.0.1"]).certificate.read_bytes() == first
    second = tls.keep_own(home, "CQ.example.com", []).certificate.read_bytes()
    assert tls.covers(tls.read_certificate(files.certificate), "cq.example.com")
    monkeypatch.setattr(tls, "RENEWAL", tls.LIFETIME + timedelta(days=1))
    third = tls.keep_own(home, "cq.example.com", []).certificate.read_bytes()
    assert len({first, second, third}) == 3
    assert pin_of(files) == pin


async def test_an_invite_pins_the_key_and_another_key_gets_no_secret(start_site, tmp_path):
    acme = await start_site("acme", **issue(tmp_path / "issued"))
    globex = await start_site("globex")
    invite = await pairing.invite(acme.node, OPERATOR, pairing.Inviting())
    assert invite.url.startswith("https://127.0.0.1:")

    other_pin = pin_of(tls.Files(*issue(tmp_path / "other").values()))
    for pin, reason in [(other_pin, "not the pinned"), (None, "not trusted here")]:
        with pytest.raises(RemoteError, match=reason):
            await pairing.join(
                globex.node, OPERATOR, invite.model_copy(update={"pin": pin}), pairing.Joining()
            )

    await pairing.join(globex.node, OPERATOR, invite, pairing.Joining())
    await eventually(serves, globex.node, await publish(acme.node))


async def test_a_renewal_with_a_new_key_needs_no_restart_and_no_new_pairing(
    start_site, tmp_path, monkeypatch
):
    monkeypatch.setattr("cqnode.node.server.CERTIFICATE_CHECK_SECONDS", 0.02)
    acme = await start_site("acme", **issue(tmp_path / "issued"))
    globex = await start_site("globex")
    await globex.join(acme)
    await globex.stop()

    acme.settings["tls_key"].write_text("half written")
    await asyncio.sleep(0.1)
    async with Transport() as transport:
        endpoint = Endpoint(acme.url, acme.node.identity.facts.pin)
        assert (await transport.call("GET", endpoint, "/api/v1/health", timeout_seconds=30)).status == 200

    renewed = pin_of(tls.Files(*issue(tmp_path / "renewed").values()))
    for name in ("tls_certificate", "tls_key"):
        (tmp_path / "renewed" / "keys" / acme.settings[name].name).replace(acme.settings[name])
    await eventually(lambda: acme.node.identity.facts.pin == renewed)
    await globex.start()
    await eventually(serves, globex.node, await publish(acme.node))


async def test_files_that_cannot_be_served_are_refused_with_the_cause(start_site, tmp_path):
    ours, other = issue(tmp_path / "ours"), issue(tmp_path / "other")
    for settings, reason in [
        (ours | {"tls_key": other["tls_key"]}, "must be that certificate's key"),
        (ours | {"tls_certificate": tmp_path / "missing.pem"}, "No such file"),
        (ours | {"tls_certificate": ours["tls_key"]}, "it holds none"),
        ({"tls_key": ours["tls_key"]}, "without tls_certificate"),
    ]:
        with pytest.raises(Invalid, match=reason):
            await start_site("acme", **settings)


async def test_no_credential_crosses_a_network_in_the_clear():
    """The refusal comes before any look-up or connection."""
    async with Transport() as transport:
        transport._session.request = None
        for endpoint in (Endpoint("http://cq.invalid"), Endpoint("https://cq.invalid", unverified=True)):
            with pytest.raises(RemoteError, match=r"plain HTTP|has not proved"):
                await transport.call("GET", endpoint, "/", token="secret", timeout_seconds=1)


async def test_a_node_pairs_and_is_pulled_under_a_path_prefix(start_site, http):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    public_url = f"http://localhost:{port}/teams/cq"
    acme = await start_site("acme", port=port, public_url=public_url, plain_http=True)
    globex = await start_site("globex")
    await globex.join(acme)
    await eventually(globex.agent.unit, await acme.published())
    assert (await peer_of(globex.node, "acme"))["url"] == public_url
    async with http.get(f"{public_url}/.well-known/cq-node.json") as reply:
        assert (await reply.json())["api_base_url"] == f"{public_url}/api/v1"
