"""Who may use each route, and what keeps other sites out."""

import re

import pytest

from cqnode.node.accounts.caller import Role
from cqnode.node.console.app import PAGES
from support.certificates import issue
from support.console import PASSWORD, enrol
from support.nodes import free_port


def concrete(page):
    return re.sub(r"\{.+?\}", "x", page.path)


async def test_no_change_is_taken_from_another_site_or_without_the_form_token(site, admin, visit):
    others = (await visit(site, Role.MEMBER)).form_token
    for page in PAGES:
        if page.method == "POST":
            for headers in (
                {"Sec-Fetch-Site": "same-site"},
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "null"},
            ):
                assert "another site" in (await admin.post(concrete(page), headers)).text, page
            for token in ("", others, "é") if page.role else ():
                assert "Reload it" in (await admin.post(concrete(page), form_token=token)).text, page
    assert (await admin.post("/connect", {"Origin": site.url}, name="laptop", ttl="1d")).status == 200


async def test_pages_and_refusals_carry_a_strict_policy(admin):
    for path in ("/", "/knowledge/none", "/static/none"):
        headers = (await admin.get(path)).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(("origin", "is_secure"), [("http", False), ("https", True)])
async def test_the_cookie_is_strict_and_secure_when_the_browser_is_on_tls(site, visit, origin, is_secure):
    headers = {"Origin": site.url.replace("http", origin)}
    name = await enrol(site, "someone")
    shown = await (await visit(site)).post("/sign-in", headers, False, username=name, password=PASSWORD)
    attributes = set(shown.headers["Set-Cookie"].split("; "))
    assert {"HttpOnly", "SameSite=Strict"} <= attributes
    assert ("Secure" in attributes) == is_secure


async def test_plain_http_answers_only_to_addresses_and_the_nodes_own_names(start_site, visit):
    port = free_port()
    site = await start_site("acme", port=port, public_url="https://cq.example.com")
    stranger = await visit(site)
    stranger.url = f"http://127.0.0.1:{port}"
    for host in ("cq.example.com", "CQ.example.com:443", f"localhost:{port}", "192.0.2.7", "[::1]:80"):
        assert (await stranger.get("/sign-in", headers={"Host": host})).status == 200, host
    for host in ("rebound.example.net", "cq.example.com.example.net", "localhost:port"):
        shown = await stranger.get("/sign-in", headers={"Host": host})
        assert (shown.status, "--public-url" in shown.text) == (421, True), host


async def test_tls_answers_to_any_name(start_site, visit, tmp_path):
    stranger = await visit(await start_site("acme", **issue(tmp_path / "certificate")))
    assert (await stranger.get("/sign-in", headers={"Host": "node.lan"}, ssl=False)).status == 200


@pytest.mark.parametrize(
    "place", ["//example.net", "/\\example.net", "https://example.net", "/\t/example.net"]
)
async def test_signing_in_leads_nowhere_but_the_console(site, visit, place):
    name = await enrol(site, "someone")
    shown = await (await visit(site)).post(
        "/sign-in", None, False, username=name, password=PASSWORD, next=place
    )
    assert shown.status == 422


async def test_bad_input_is_refused_with_its_cause(admin):
    for path, cause in {
        "/knowledge?confidence_min=nan": "confidence_min",
        "/knowledge?day=yesterday": "day",
        "/knowledge?domain=%00": "NUL",
        "/review?offset=-1": "offset",
        f"/history?before={2**64}": "before",
        "/publish": "No unit is selected",
        "/publish?" + "&".join(["a"] * 1001): "at most 1000 fields",
    }.items():
        shown = await admin.get(path)
        assert (shown.status, cause in shown.text) == (422, True), path
    assert (await admin.get("/knowledge?text=%FF%ED%A0%80&offset=999")).status == 200
    assert (await admin.get("/knowledge/%00%FF")).status == 404
    assert (await admin.post("/connect", name="x" * 2**20)).status == 413


async def test_a_mistyped_address_gets_a_page_and_programs_get_their_own_errors(admin):
    for path in ("/login", "/review/"):
        shown = await admin.get(path)
        assert (shown.status, "Back to the console" in shown.text) == (404, True)
    assert (await admin.get("/mcp")).status == 405
    assert (await admin.get("/api/v1/other")).headers["Content-Type"] == "application/json"
