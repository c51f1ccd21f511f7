"""A backlog's signatures are checked by a second process, which may die or be left in mid-page."""

import asyncio
import sys

import pytest

from cqnode.sync.verifier import BACKLOG_SIGNATURES, Verifier
from support.homes import peer_of
from support.signers import Organisation, id_of


def forged(signed):
    return signed._replace(envelope=signed.envelope._replace(signature=bytes(64)))


def claims(*, forgery_at):
    signed = Organisation("globex").unit()
    some = [forged(signed) if place == forgery_at else signed for place in range(BACKLOG_SIGNATURES)]
    return [(envelope, record.key) for record, envelope in some]


async def refused(verifier, *, forgery_at):
    answers = await verifier.are_genuine(claims(forgery_at=forgery_at))
    return [place for place, is_genuine in enumerate(answers) if not is_genuine]


@pytest.fixture
async def verifier():
    verifier = Verifier()
    yield verifier
    await verifier.stop()


async def test_a_forgery_in_a_backlog_is_refused_and_its_neighbours_are_served(site, start_peer):
    peer = await start_peer("globex", site)
    peer.page_size = 2000
    units = [peer.unit() for _ in range(BACKLOG_SIGNATURES)]
    await peer.deliver(*units[:700], forged(units[700]), *units[701:])

    assert site.node.verifier._process is not None
    replies = [await site.agent.get(f"/knowledge/{id_of(unit)}") for unit in units[699:702]]
    assert [reply.status for reply in replies] == [200, 404, 200]
    assert (await peer_of(site.node, "globex"))["records_refused"] == 1


async def test_a_caller_never_gets_the_answers_of_one_that_left(verifier):
    await verifier.are_genuine(claims(forgery_at=0))
    left = asyncio.create_task(verifier.are_genuine(claims(forgery_at=1)))
    await asyncio.sleep(0)
    left.cancel()
    assert await refused(verifier, forgery_at=2) == [2]


async def test_a_process_that_dies_loses_no_page_and_is_replaced(verifier):
    await verifier.are_genuine(claims(forgery_at=0))
    verifier._process.kill()
    await verifier._process.wait()
    assert await refused(verifier, forgery_at=1) == [1]
    assert await refused(verifier, forgery_at=2) == [2]
    assert verifier._process.returncode is None


async def test_a_process_that_cannot_start_stalls_no_backlog(verifier, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert await refused(verifier, forgery_at=100) == [100]


async def test_what_python_prints_as_it_starts_is_not_taken_for_answers(verifier, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('hello')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert await refused(verifier, forgery_at=100) == [100]
