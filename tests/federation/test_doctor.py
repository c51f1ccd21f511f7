"""`doctor` names each fault, and its remedy mends it."""

import shlex
import subprocess
from datetime import timedelta

import pytest

from cqnode.node import tls
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.doctor.examination import examine
from cqnode.node.federation import keyring
from cqnode.node.federation.peers import remove_peer
from support.certificates import issue
from support.commands import cqnode
from support.homes import error_from, synced
from support.waiting import eventually


async def complaints(node):
    return [one for one in await examine(node) if one["level"] != "ok" and one["check"] != "disk"]


async def test_a_sound_node_has_no_complaints_and_a_new_home_is_not_made_a_node(partners, tmp_path):
    acme, globex = partners
    await synced(acme, globex)
    assert await complaints(globex.node) == []
    await cqnode(tmp_path / "new", "doctor")
    assert not list((tmp_path / "new" / "keys").iterdir())


async def test_loose_modes_fail_the_command_and_its_remedy_mends_them(start_site):
    site = await start_site("a name with spaces")
    site.node.home.root_key.chmod(0o644)
    site.node.home.keys.joinpath("old.pem").touch(0o640)
    faults = [one for one in (await site.cli("doctor", "--json", code=1)).json if one["level"] == "fault"]
    assert len(faults) == 2
    for fault in faults:
        subprocess.run(shlex.split(fault["remedy"]), check=True)
    assert await complaints(site.node) == []


async def test_a_lost_node_key_is_mended_by_rotating(site):
    site.node.home.node_key(site.node.identity.facts.key).unlink()
    [fault] = [one for one in await complaints(site.node) if one["check"] == "key"]
    assert "identity rotate" in fault["remedy"]
    await keyring.rotate(site.node, OPERATOR, None)
    assert await complaints(site.node) == []


async def test_peers_that_are_down_or_have_removed_us_are_told_apart(partners):
    acme, globex = partners
    await synced(acme, globex)
    await remove_peer(acme.node, OPERATOR, "globex")
    await eventually(error_from, globex.node, "acme")
    [removed] = await complaints(globex.node)
    assert "401" in removed["message"]
    await acme.stop()
    [down] = await complaints(globex.node)
    assert (down["check"], down["level"]) == ("peer acme", "fault")
    assert "cannot reach" in down["message"]


async def test_refused_records_a_wrong_clock_and_a_borrowed_name_are_warned_of(site, start_peer):
    peer = await start_peer("Acme", site)
    peer.skew_ms = 2 * 3600 * 1000
    await peer.deliver(b"nonsense")
    said = "\n".join(one["message"] for one in await complaints(site.node))
    for part in ("1 record(s) refused", "2h ahead", "Several organisations call themselves"):
        assert part in said


@pytest.mark.parametrize(
    ("days", "host", "level", "words"),
    [
        (-1, "127.0.0.1", "fault", "expired on"),
        (5, "127.0.0.1", "warning", "expires on"),
        (90, "cq.example.com", "warning", "does not name 127.0.0.1"),
    ],
)
async def test_an_operators_certificate_is_checked(
    start_site, tmp_path, monkeypatch, days, host, level, words
):
    monkeypatch.setattr(tls, "LIFETIME", timedelta(days=days))
    site = await start_site("acme", **issue(tmp_path / "issued", host))
    [finding] = await complaints(site.node)
    assert (finding["check"], finding["level"]) == ("certificate", level)
    assert words in finding["message"]
