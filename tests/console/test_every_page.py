"""Every page in a browser, full of awkward text, behind a path prefix."""

import re
from unittest.mock import AsyncMock

from playwright.async_api import expect

from cqnode.node.agent import audit
from cqnode.node.console.app import PAGES
from cqnode.node.console.pages import peers
from cqnode.node.federation.nearby import NearbyNode
from support.console import enrol, sign_in
from support.lessons import lesson
from support.nodes import free_port
from support.waiting import eventually

MARKUP = """"'></textarea><u>{{7*7}}</u>"""
UNBROKEN = "W" * 30
DENIED_CALL = audit.Call(
    timestamp="2026-01-01T00:00:00.000Z",
    traceId="a" * 32,
    tool=MARKUP,
    capability="mutate",
    decision="denied",
    reason=MARKUP,
    policyName="default",
    decisionBasis=[],
    account="agent",
    unitIds=[],
    outcome="refused",
)
FAULTS = """() => [
    ...[...document.querySelectorAll("u")].map(() => "text became markup"),
    ...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")]
        .filter((field) => !field.labels.length && !field.ariaLabel && !field.hasAttribute("aria-labelledby"))
        .map((field) => `${field.name} has no label`),
    ...[...document.querySelectorAll("a, button")]
        .filter((control) => !control.textContent.trim() && !control.ariaLabel)
        .map((control) => `${control.outerHTML} has no name`),
    ...[...document.querySelectorAll("[href^='/'], [action^='/']")]
        .map((link) => link.getAttribute("href") ?? link.getAttribute("action"))
        .filter((path) => !path.startsWith("/cq/")),
    ...(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : []),
    ...(document.body.innerHTML.includes("\\u202e") ? ["a hidden character is not shown"] : []),
]"""


def awkward(number):
    text = f"{MARKUP}{UNBROKEN}{number}"
    return lesson(
        f"{text} \u202e",
        [text],
        detail=f"{text * 4} `{text}`\n```{text}\n{text * 4}\n```",
        action=text,
        context={"languages": [text], "pattern": text},
        extensions={"acme:note": text},
    )


async def test_every_page_is_labelled_fits_a_phone_and_keeps_text_as_text(page, start_site, monkeypatch):
    port = free_port()
    site = await start_site("acme", port=port, public_url=f"http://127.0.0.1:{port}/cq", stale_after=0)
    partner = await start_site("globex")
    await partner.stop()
    await partner.start(name=MARKUP + UNBROKEN)
    await site.join(partner)
    theirs = await partner.published(awkward(1))
    flagged, pending = await site.published(awkward(2)), await site.agent.propose(awkward(3))
    await site.agent.flag(flagged, detail=MARKUP)
    await site.admin.ok("POST", "/users/me/api-keys", json={"name": MARKUP + UNBROKEN, "ttl": "1d"})
    await eventually(site.node.store.read.units.get, theirs)
    with audit.open_log(site.node.home, site.node.settings.mcp) as log:
        audit.append(log, DENIED_CALL)
    stranger = NearbyNode(name=MARKUP, url=MARKUP, organisation_id="", node_id="", relation="not paired")
    monkeypatch.setattr(peers, "nearby_nodes", AsyncMock(return_value=[stranger]))

    await sign_in(page, site.url, await enrol(site, "the-admin"))
    paths = [
        *(
            f"/review{view}?tab={tab}"
            for view in ("", "/list")
            for tab in ("proposed", "partners", "flagged", "stale")
        ),
        *(f"/knowledge/{unit_id}{more}" for unit_id in (theirs, flagged, pending) for more in ("", "/edit")),
        *(
            "/",
            "/knowledge",
            f"/knowledge?text={MARKUP}&domain={MARKUP}&author={MARKUP}",
            f"/publish?unit={pending}",
        ),
        *("/connect", "/peers", "/people", "/history", "/history/agents", "/account"),
        f"/terminal?code_challenge={'a' * 43}&redirect_uri=http://127.0.0.1:1/cb/{'a' * 22}",
    ]
    visited = {re.sub(r"ku_\w+", "{unit_id}", path.partition("?")[0]) for path in paths}
    assert {one.path for one in PAGES if one.method == "GET" and one.role} - visited == {"/peers/nearby"}

    await page.set_viewport_size({"width": 360, "height": 740})
    for path in paths:
        assert (await page.goto(site.url + path)).status == 200, path
        assert await page.evaluate(FAULTS) == [], path

    await page.goto(f"{site.url}/peers")
    await expect(page.get_by_text(f"{MARKUP} not paired")).to_be_visible()
    await expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    await page.goto(f"{site.url}/history/agents")
    await expect(page.get_by_text("0 allowed and 1 denied")).to_be_visible()
    await page.goto(f"{site.url}/knowledge/{pending}/edit")
    await expect(page.get_by_label("Detail")).to_have_value(awkward(3)["insight"]["detail"])


async def test_a_link_on_another_site_finds_the_user_signed_in(site, admin_page):
    await admin_page.goto(f"data:text/html,<a href='{site.url}/people'>People</a>")
    await admin_page.get_by_role("link").click()
    await expect(admin_page.get_by_role("heading", name="People")).to_be_visible()
