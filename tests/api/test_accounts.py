"""Signing in, API keys, and taking either away."""

import asyncio
import re

import pytest

from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import add_user
from support.commands import cqnode
from support.http import Api
from support.nodes import files_holding
from support.waiting import eventually

KEYS = "/users/me/api-keys"
LONG_PASSWORD = "pässword " * 10


def log_in(api, username, password):
    return api.post("/auth/login", {"username": username, "password": password})


async def refuses(api, path="/knowledge/stats"):
    return (await api.get(path)).status == 401


async def test_every_byte_of_a_long_password_counts(site):
    await add_user(site.node, OPERATOR, "writer", Role.MEMBER, LONG_PASSWORD)
    session = (await log_in(site.anonymous, "writer", LONG_PASSWORD)).json
    assert (await site.anonymous.using(session["token"]).get("/users/me")).json["username"] == "writer"
    for username, password in (("writer", LONG_PASSWORD[:-1]), ("nobody", LONG_PASSWORD), ("agent", "")):
        answer = await log_in(site.anonymous, username, password)
        assert (answer.status, answer.json) == (401, {"detail": "Invalid username or password"})


async def test_guesses_sent_at_once_are_throttled(site):
    await add_user(site.node, OPERATOR, "writer", Role.MEMBER, LONG_PASSWORD)
    answers = await asyncio.gather(*(log_in(site.anonymous, "writer", f"guess {n}") for n in range(15)))
    assert sorted(answer.status for answer in answers) == [401] * 10 + [429] * 5
    throttled = await log_in(site.anonymous, "Writer", LONG_PASSWORD)
    assert throttled.status == 429
    assert 0 < int(throttled.headers["Retry-After"]) <= 301


async def test_a_key_is_made_listed_and_revoked_in_cqs_shapes(site):
    made = await site.admin.post(KEYS, {"name": "ci", "ttl": " 30D ", "labels": [" a ", "", "b", "a"]})
    key = made.json
    assert (made.status, key["ttl"], key["labels"], key["revoked_at"]) == (201, "30d", ["a", "b"], None)
    secret = re.fullmatch(rf"cqa\.v1\.{key['id']}\.([a-z2-7]{{52}})", key["token"])[1]
    assert (key["api_key"], key["prefix"], key["key_prefix"]) == (key["token"], secret[:8], secret[:8])
    assert not files_holding(site.home, secret)
    holder = site.anonymous.using(key["token"])
    assert not await refuses(holder)

    stranger = await site.signed_in("stranger")
    assert (await stranger.post(f"{KEYS}/{key['id']}/revoke")).json == {"detail": "API key not found"}
    for _ in range(2):
        assert (await site.admin.post(f"{KEYS}/{key['id']}/revoke")).json == {"message": "API key revoked."}
    assert await refuses(holder)
    [listed] = (await site.admin.get(KEYS)).json["data"]
    assert (listed["is_active"], listed["is_expired"], "token" in listed) == (False, False, False)


@pytest.mark.parametrize("ttl", ["0s", "366d", "1w", "-1h", "1.5h", "", "\u0661d"])
async def test_a_bad_lifetime_is_refused(site, ttl):
    assert (await site.admin.post(KEYS, {"name": "ci", "ttl": ttl})).status == 422


async def test_a_key_expires(site):
    holder = site.anonymous.using((await site.admin.post(KEYS, {"name": "brief", "ttl": "1s"})).json["token"])
    await eventually(refuses, holder)
    assert (await holder.get("/knowledge/stats")).headers["Cqnode-Credential"] == "expired"


async def test_a_user_has_at_most_twenty_active_keys(site):
    answers = await asyncio.gather(*(site.admin.post(KEYS, {"name": "ci", "ttl": "1d"}) for _ in range(22)))
    refusals = [(answer.status, answer.json["detail"]) for answer in answers if answer.status != 201]
    assert refusals == [(409, "Maximum of 20 active API keys per user")] * 2


async def test_commands_take_effect_in_the_running_server(start_server, http):
    server = await start_server("acme")
    anonymous = Api(http, server.url)
    await cqnode(server.home, "user", "add", "writer", "--password-stdin", stdin="first password\r\n")
    session = anonymous.using((await log_in(anonymous, "writer", "first password")).json["token"])
    first = (
        await cqnode(server.home, "key", "create", "writer", "--name", "a", "--ttl", "1h", "--json")
    ).json
    second = (await cqnode(server.home, "key", "create", "writer", "--name", "b", "--ttl", "1h")).out.strip()
    keys = [anonymous.using(token) for token in (first["token"], second)]
    assert [await refuses(api) for api in (session, *keys)] == [False] * 3

    await cqnode(server.home, "key", "revoke", first["id"])
    await eventually(refuses, keys[0])
    await cqnode(server.home, "user", "passwd", "writer", "--password-stdin", stdin="second password")
    await eventually(refuses, session)
    assert not await refuses(keys[1])
    await cqnode(server.home, "user", "remove", "writer")
    await eventually(refuses, keys[1])
    assert (await cqnode(server.home, "user", "list", "--json")).json == []
