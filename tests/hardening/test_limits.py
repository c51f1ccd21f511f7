"""The limits in docs/limits.md, each reached and then passed. `server` has a cap on memory and time."""

import asyncio
import functools
import io
import json
import re
from pathlib import Path

import pytest

from cqnode.node.accounts import passwords
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.accounts.sessions import MAX_ATTEMPTS_PER_ADDRESS, MAX_ATTEMPTS_PER_USER, Login, log_in
from cqnode.node.agent.hosts import jsonc
from cqnode.node.console import forms
from cqnode.node.federation.bundles import import_bundle
from cqnode.schema.errors import Invalid, Throttled, Unauthenticated, Unavailable
from cqnode.schema.fields import new_unit_id
from cqnode.sync.feed import Page
from cqnode.sync.records import Supersession
from support.console import PASSWORD
from support.homes import rule
from support.http import Api
from support.lessons import lesson
from support.signers import Organisation, line

MANUAL = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
UNKNOWN = "ku_" + "0" * 32


def documented(limit):
    """The first number in that row of the manual, so that the manual is what is tried."""
    row = re.search(rf"^\| {re.escape(limit)} \|\D*([\d,]+)( KiB)?", MANUAL, re.MULTILINE)
    return int(row[1].replace(",", "")) * (1024 if row[2] else 1)


def tags(count):
    return [f"tag{number}" for number in range(count)]


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth - 1), 0)


def proposing(**fields):
    return "/knowledge", lesson(**fields)


def making_a_key(**fields):
    return "/users/me/api-keys", {"name": "test", "ttl": "1d"} | fields


def asking_the_feed(**fields):
    return "/federation/feed", {"organisations": []} | fields


def delivering(count):
    parcels = [{"key": key, "kind": "confirm", "unit_id": UNKNOWN} for key in tags(count)]
    return "/outbox/deliveries", {"parcels": parcels}


# For each row of the manual, a request of a given size.
REFUSED_BEYOND = {
    "Summary": lambda size: proposing(summary="語" * size),
    "Detail": lambda size: proposing(detail="語" * size),
    "Action": lambda size: proposing(action="語" * size),
    "Pattern": lambda size: proposing(context={"pattern": "x" * size}),
    "Domains": lambda size: proposing(domains=tags(size)),
    "Languages": lambda size: proposing(context={"languages": tags(size)}),
    "Frameworks": lambda size: proposing(context={"frameworks": tags(size)}),
    "One tag": lambda size: proposing(domains=["x" * size]),
    "Extension keys": lambda size: proposing(extensions={f"a:{tag}": 0 for tag in tags(size)}),
    "Extensions as JSON": lambda size: proposing(extensions={"a:b": "x" * (size - len('{"a:b":""}'))}),
    "Nesting of extensions": lambda size: proposing(extensions={"a:b": nested(size)}),
    "A flag's detail, or a reason for rejecting": lambda size: (
        f"/knowledge/{UNKNOWN}/flags",
        {"reason": "stale", "detail": "x" * size},
    ),
    "Entries in a delivery": delivering,
    "Verdicts asked for at once": lambda size: ("/outbox/verdicts", {"unit_ids": [UNKNOWN] * size}),
    "Organisations named to a feed": lambda size: asking_the_feed(former=["did:key:a"] * size),
    "A long-poll's wait": lambda size: asking_the_feed(organisations=None, wait_seconds=size),
    "Password": lambda size: ("/auth/login", {"username": "nobody", "password": "x" * size}),
    "Name of a user, key or node": lambda size: making_a_key(name="x" * size),
    "Labels on a key": lambda size: making_a_key(labels=tags(size)),
    "Life of a key": lambda size: making_a_key(ttl=f"{size}d"),
}


async def take_bundle(site, partner, records):
    heading = json.dumps({"cqnode_bundle": 1, "organisation": partner.org}).encode()
    bundle = b"\n".join([heading, *map(line, [partner.certificate, *records])])
    assert not (await import_bundle(site.node, OPERATOR, io.BytesIO(bundle), "test"))["refused"]


@pytest.fixture
async def callers(server, http):
    agent = Api(http, server.url, server.key)
    session = await agent.ok("POST", "/auth/login", json={"username": "admin", "password": PASSWORD})
    yield agent, agent.using(session["token"])
    await server.assert_serves()


async def test_a_request_may_reach_each_limit_and_not_pass_it(callers):
    agent, admin = callers
    for limit, request in REFUSED_BEYOND.items():
        for excess in (0, 1):
            path, body = request(documented(limit) + excess)
            answer = await (admin if path.startswith("/users") else agent).post(path, body)
            assert answer.status < 500 and (answer.status == 422) == bool(excess), (limit, answer)


async def test_replies_are_cut_down_to_their_limits(callers):
    agent, admin = callers
    assert len(await agent.found("large", limit=10**9)) == documented("Results of a query")
    room = documented("Tags of each kind in a query")
    assert [bool(await agent.found(*tags(others), "small")) for others in (room - 1, room)] == [True, False]
    page = await admin.ok("GET", "/review/queue", params={"limit": 10**9})
    assert page["limit"] == documented("Items on a review page")

    unit_id, listed = await agent.propose(), documented("Flags listed on a unit")
    await admin.decide(unit_id, "approve")
    await asyncio.gather(*(agent.flag(unit_id) for _ in range(listed + 1)))
    assert len((await agent.unit(unit_id))["flags"]) == listed


async def test_a_feed_page_ends_at_its_count_or_its_size(site):
    partner, most = Organisation("partner"), documented("A feed page")
    await rule(site, partner.org, "trust")
    small = [partner.retraction(new_unit_id()) for _ in range(most)]
    large = [partner.unit(lesson(detail="語" * 8000)) for _ in range(100)]
    await take_bundle(site, partner, [*small, *large])

    pages = [Page("", [])]
    for _ in range(3):
        request = {"organisations": [partner.org], "cursor": pages[-1].cursor}
        pages.append(Page.read((await site.agent.post("/federation/feed", request)).body))
    _, first, second, third = [len(page.lines) for page in pages]
    assert first == most and 0 < third < second and second + third == 101


@pytest.mark.parametrize("excess", [0, 1])
async def test_a_cycle_of_supersessions_is_seen_up_to_its_limit(site, excess):
    partner = Organisation("partner")
    await rule(site, partner.org, "trust")
    units = [partner.unit() for _ in range(documented("Supersessions followed to find a cycle") + excess)]
    refs = [one.record.unit for one in units]
    ring = [partner.sign(Supersession, unit=refs[at - 1], successor=ref) for at, ref in enumerate(refs)]
    await take_bundle(site, partner, [*units, *ring])
    assert len(await site.agent.found("testing", limit=50)) == (0 if excess else len(units))


async def test_guesses_from_many_addresses_are_throttled_together(site, monkeypatch):
    monkeypatch.setattr(passwords, "_HASHER", passwords.argon2.PasswordHasher(1, 8, 1))
    assert documented("Failed sign-ins to an account, from one address") == MAX_ATTEMPTS_PER_ADDRESS
    assert documented("The same, from all addresses") == MAX_ATTEMPTS_PER_USER
    guess = Login(username="admin", password="a guess")
    for number in range(MAX_ATTEMPTS_PER_USER):
        with pytest.raises(Unauthenticated):
            await log_in(site.node, guess, f"192.0.2.{number}")
    with pytest.raises(Throttled):
        await log_in(site.node, guess, "192.0.2.200")


async def test_sign_ins_beyond_the_queue_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(passwords, "_HASHER", passwords.argon2.PasswordHasher(1, 8, 1))
    room = documented("Sign-ins waiting")
    tries = [passwords.matches("a guess", None) for _ in range(room + 1)]
    *checked, refused = await asyncio.gather(*tries, return_exceptions=True)
    assert checked == [False] * room and isinstance(refused, Unavailable)


@pytest.mark.parametrize(
    ("limit", "read"),
    [
        ("Fields in a console form", lambda size: forms.parse(b"&".join([b"a=b"] * size))),
        ("Nesting of a host's JSON settings", lambda size: jsonc.load("[" * size + "]" * size)),
    ],
)
def test_a_parser_reads_up_to_its_limit(limit, read):
    assert read(documented(limit))
    with pytest.raises((Invalid, ValueError)):
        read(documented(limit) + 1)
