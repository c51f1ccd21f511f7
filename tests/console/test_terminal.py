"""Signing in from a terminal: the routes that cq's CLI calls, and our own `auth` commands."""

import asyncio
import subprocess

import pytest
from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from cqnode.node.accounts import terminal, tickets
from cqnode.schema.times import now_ms
from support.commands import COMMAND, cqnode, environment
from support.console import PASSWORD, enrol, press

# The example in appendix B of RFC 7636.
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
CALLBACK = "http://127.0.0.1:49152/cb/" + "a" * 22
START = {"provider": "cqnode", "code_challenge": CHALLENGE, "redirect_uri": CALLBACK}


async def answered(site, visitor, **answer):
    """The query that the terminal would be sent."""
    link = (await site.anonymous.ok("POST", "/oauth/native/start", json=START))["authorization_url"]
    asked = await visitor.get(link.removeprefix(site.url))
    fields = {name: asked.field(name) for name in ("code_challenge", "redirect_uri")}
    target = URL(
        (await visitor.post("/terminal", **fields, **answer)).headers["Refresh"].partition("url=")[2]
    )
    assert str(target.with_query(None)) == CALLBACK
    return target.query


async def new_code(site, visitor):
    return (await answered(site, visitor, allow="true"))["exchange_code"]


async def exchange(site, code, verifier=VERIFIER):
    return await site.anonymous.post(
        "/oauth/native/exchange", {"exchange_code": code, "code_verifier": verifier}
    )


@pytest.mark.both_engines
async def test_a_code_gives_one_session(site, admin):
    [provider] = (await site.anonymous.ok("GET", "/oauth/providers"))["providers"]
    assert provider == {"name": "cqnode", "display_name": "acme", "enabled": True}

    code = await new_code(site, admin)
    won, lost = sorted(
        await asyncio.gather(exchange(site, code), exchange(site, code)), key=lambda one: one.status
    )
    assert (lost.status, lost.json) == (400, {"detail": "invalid_grant"})
    signed_in = site.anonymous.using(won.json["access_token"])
    assert (await signed_in.ok("GET", "/users/me"))["username"] == "the-admin"
    renamed = await signed_in.post("/users/me/username", {"username": "other"})
    assert (renamed.status, renamed.json["error"]) == (409, "username_already_set")


async def test_a_wrong_verifier_uses_the_code_up(site, admin):
    code = await new_code(site, admin)
    assert (await exchange(site, code, CHALLENGE)).status == 400
    assert (await exchange(site, code)).status == 400


async def test_a_code_lapses_with_time_and_with_the_users_sessions(site, admin, monkeypatch):
    code = await new_code(site, admin)
    with monkeypatch.context() as later:
        later.setattr(tickets, "now_ms", lambda: now_ms() + terminal.CODE_LIFETIME_MS)
        assert (await exchange(site, code)).status == 400
    await admin.post("/account/sign-out")
    assert (await exchange(site, code)).status == 400


async def test_refusing_gives_the_terminal_no_code(site, admin):
    assert (await answered(site, admin)).keys() == {"error", "error_description"}


async def test_only_pkce_and_a_loopback_callback_will_do(site, admin):
    elsewhere = [
        CALLBACK.replace("127.0.0.1", "example.net"),
        CALLBACK.replace("49152", "80@example.net"),
        CALLBACK.replace("49152", "99999"),
        CALLBACK + "\n",
        CALLBACK[:-1],
    ]
    for fault in [*({"redirect_uri": uri} for uri in elsewhere), {"code_challenge": ""}]:
        assert (await site.anonymous.post("/oauth/native/start", START | fault)).status == 422, fault
        assert (await admin.post("/terminal", allow="true", **START | fault)).status == 422, fault
    other = await site.anonymous.post("/oauth/native/start", START | {"provider": "github"})
    assert "auth login cqnode" in other.json["detail"]


async def test_login_goes_through_the_browser(site, page, tmp_path):
    name, home = await enrol(site, "someone"), tmp_path / "laptop"
    login = await asyncio.create_subprocess_exec(
        *(COMMAND, "auth", "login"),
        env=environment(CQNODE_HOME=home, CQ_ADDR=site.url),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        await page.goto((await login.stderr.readline()).decode().removeprefix("Sign in at: ").strip())
        await page.get_by_label("User name").fill(name)
        await page.get_by_label("Password").fill(PASSWORD)
        await press(page, "Sign in")
        await press(page, "Allow")
        await expect(page.get_by_text("You can close this page")).to_be_visible()
        assert (await login.communicate())[0].decode().strip() == "Signed in as someone."
    finally:
        if login.returncode is None:
            login.kill()
    assert (home / "session.json").stat().st_mode & 0o077 == 0


async def test_a_session_manages_keys_on_its_own_node_until_it_is_revoked(site, tmp_path):
    async def auth(*arguments, **options):
        return await cqnode(tmp_path / "laptop", "auth", *arguments, **options)

    name = await enrol(site, "someone")
    assert (await auth("providers", "--addr", site.url)).out == "cqnode\n"
    await auth("login", "--addr", site.url, "--username", name, "--password-stdin", stdin=PASSWORD)
    assert (await auth("status", "--json")).json == {"server": site.url, "username": name}
    assert "not to" in (await auth("key", "list", "--addr", f"{site.url}/other", code=1)).err

    token = (await auth("key", "create", "--name", "ci", "--ttl", "1d", "--labels", "a,b")).out.strip()
    await site.anonymous.using(token).propose()
    await auth("key", "revoke", token.split(".")[2])
    listed = (await auth("key", "list")).out.strip().split("\t")
    assert (listed[2], *listed[4:]) == ("revoked", "ci", "a,b")

    saved = (tmp_path / "laptop" / "session.json").read_bytes()
    await auth("logout", "--revoke")
    assert "Not signed in" in (await auth("status", code=1)).err
    (tmp_path / "laptop" / "session.json").write_bytes(saved)
    assert "session has ended" in (await auth("key", "list", code=1)).err


async def test_a_password_and_keys_work_on_a_server_with_no_sign_in_page(aiohttp_server, tmp_path):
    async def auth(*arguments, **options):
        return await cqnode(tmp_path / "laptop", "auth", *arguments, "--addr", url, **options)

    def answering(reply):
        async def answer(request):
            return web.json_response(reply)

        return answer

    key = {"id": "1", "name": "ci", "labels": [], "prefix": "abc", "token": "shown-once"}
    key |= {"expires_at": "2030-01-01T00:00:00Z", "revoked_at": None, "is_expired": False}
    app = web.Application()
    app.router.add_post("/api/v1/auth/login", answering({"token": "jwt", "username": "bob"}))
    app.router.add_get("/api/v1/users/me", answering({"username": "bob"}))
    app.router.add_post("/api/v1/users/me/api-keys", answering(key))
    url = str((await aiohttp_server(app)).make_url(""))

    assert "--username" in (await auth("login", code=1)).err
    await auth("login", "--username", "bob", "--password-stdin", stdin=PASSWORD)
    assert (await auth("key", "create", "--name", "ci", "--ttl", "1d")).out == "shown-once\n"
    assert "until it expires" in (await auth("logout", "--revoke")).out
    assert not (tmp_path / "laptop" / "session.json").exists()
