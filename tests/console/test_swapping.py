"""What a browser does with the replies that htmx asks for, behind a path prefix."""

import asyncio

import pytest
from playwright.async_api import expect

from support.console import PASSWORD, enrol, press, ready, sign_in
from support.lessons import lesson
from support.nodes import free_port

KEPT = "JSON.stringify([{...localStorage}, {...sessionStorage}, history.state])"
ERROR_PAGE = "<html><title>Proxy</title><div id=page>Proxy</div><div id=notices>Proxy</div></html>"


@pytest.fixture
async def site(start_site):
    port = free_port()
    return await start_site("acme", port=port, public_url=f"http://127.0.0.1:{port}/cq")


@pytest.fixture
async def queue_page(site, admin_page):
    """The first of three units, each longer than the window."""
    for number in range(3):
        await site.agent.propose(lesson(f"Lesson {number}", detail="A line\n\n" * 80))
    await admin_page.goto(f"{site.url}/review")
    await ready(admin_page)
    return admin_page


async def shows(page, heading):
    await expect(page.get_by_role("heading", name=heading)).to_be_visible()


async def hold(page, path):
    """A queue of the requests for `path`, which wait until the test answers them."""
    held = asyncio.Queue()
    await page.route(f"**/cq{path}", lambda route: held.put_nowait(route))
    return held


def forget_failed_requests(page):
    page.errors[:] = [
        error for error in page.errors if not error.startswith(("Failed to load resource", "htmx:"))
    ]


async def test_a_swap_starts_at_the_top_with_the_focus_and_its_own_notice(site, queue_page):
    page = queue_page
    notices = await page.get_by_role("status").element_handle()  # Screen readers follow this very element.
    for key, heading, notice in (("a", "Lesson 1", "Approved “Lesson 0”"), ("s", "Lesson 2", "")):
        assert await page.evaluate("scrollTo(0, 400), scrollY") == 400
        await page.keyboard.press(key)
        await shows(page, heading)
        await expect(page.get_by_role("main")).to_be_focused()
        assert await page.evaluate("scrollY") == 0
        assert (await notices.text_content()).strip() == notice
        await expect(page.get_by_role("status")).to_have_count(1)

    await press(page, "Sign out")
    await expect(page.get_by_label("User name")).to_be_focused()
    await expect(page).to_have_title("Sign in · acme")
    await expect(page).to_have_url(f"{site.url}/sign-in")


async def test_back_and_forward_ask_the_node_and_the_browser_keeps_no_text(site, queue_page):
    page = queue_page
    await page.keyboard.press("s")
    await shows(page, "Lesson 1")
    await expect(page).to_have_url(f"{site.url}/review?tab=proposed&offset=1")
    await ready(page)
    await page.keyboard.press("a")  # A decision adds no step to the history.
    await shows(page, "Lesson 2")
    await ready(page)
    await page.keyboard.press("p")
    await shows(page, "Who gets it")
    assert page.url.startswith(f"{site.url}/publish?")
    assert "Lesson" not in await page.evaluate(KEPT)

    for step, heading in ((-1, "Lesson 2"), (-1, "Lesson 0"), (1, "Lesson 2")):
        async with page.expect_event("load"):
            await page.evaluate("(step) => history.go(step)", step)
        await shows(page, heading)
        await expect(page.get_by_text("Who gets it")).to_have_count(0)
    await ready(page)
    await page.keyboard.press("a")
    await expect(page.get_by_role("status")).to_have_text("Approved “Lesson 2”")


async def test_a_page_that_answers_a_form_keeps_the_address(site, admin_page):
    await admin_page.goto(f"{site.url}/peers")
    await press(admin_page, "Invite a node")
    await press(admin_page, "Make the invite")
    await expect(admin_page.get_by_role("button", name="Copy the invite")).to_be_visible()
    assert admin_page.url == f"{site.url}/peers"


@pytest.mark.parametrize(("key", "path"), [("a", "/decide"), ("s", "/review?*")])
async def test_an_error_is_a_message_and_changes_neither_page_nor_address(site, queue_page, key, path):
    page, title = queue_page, await queue_page.title()
    held = await hold(page, path)
    for status, kind, body, message in (
        (422, "text/plain", "<u>Not that</u>", "<u>Not that</u>"),
        (500, "text/plain", "Server got itself in trouble", "The node answered 500."),
        (502, "text/html", ERROR_PAGE, "The node answered 502."),
    ):
        await page.keyboard.press(key)
        await (await held.get()).fulfill(status=status, content_type=kind, body=body)
        await expect(page.get_by_role("status")).to_contain_text(message)
        await shows(page, "Lesson 0")
        assert (page.url, await page.title()) == (f"{site.url}/review", title)

    await page.keyboard.press(key)
    await (await held.get()).abort()
    await expect(page.get_by_role("status")).to_contain_text("did not answer")
    forget_failed_requests(page)


async def test_a_slow_action_is_sent_once_and_never_cut_off(queue_page):
    page = queue_page
    held = await hold(page, "/decide")
    await page.clock.install()
    await page.keyboard.press("a")
    request = await held.get()
    await expect(page.get_by_role("button", name="Approve", exact=True)).to_have_css("cursor", "progress")
    await page.keyboard.press("a")
    await page.keyboard.press("s")
    await page.clock.fast_forward("01:00:00")
    await request.continue_()
    await expect(page.get_by_role("status")).to_have_text("Approved “Lesson 0”")
    await shows(page, "Lesson 1")
    assert held.empty()


async def test_the_search_for_nearby_nodes_holds_up_nothing_and_fails_in_its_own_place(site, admin_page):
    page = admin_page
    held = await hold(page, "/peers/nearby")
    await page.goto(f"{site.url}/peers")
    await (await held.get()).abort()
    await expect(page.locator("aside").get_by_role("alert")).to_contain_text("did not answer")

    await page.reload()
    search = await held.get()
    await press(page, "Invite a node")
    await press(page, "Make the invite")
    await expect(page.get_by_role("button", name="Copy the invite")).to_be_visible()
    async with page.expect_event("requestfailed"):
        await search.abort()
    await press(page, "Copy the invite")
    await expect(page.get_by_text("Copied")).to_be_visible()
    await expect(page.get_by_text("did not answer")).to_have_count(0)
    forget_failed_requests(page)


async def test_an_ended_session_leads_to_signing_in(site, queue_page):
    page = queue_page
    await page.context.clear_cookies()
    await page.keyboard.press("a")
    await expect(page.get_by_role("status")).to_have_text("Your session had ended, so nothing was changed.")
    await expect(page).to_have_url(f"{site.url}/sign-in")

    await sign_in(page, site.url, await enrol(site, "another"))
    await page.goto(f"{site.url}/review")
    await ready(page)
    await page.context.clear_cookies()
    await page.keyboard.press("s")
    await page.get_by_label("User name").fill("another")
    await page.get_by_label("Password").fill(PASSWORD)
    await press(page, "Sign in")
    await shows(page, "Lesson 1")
    await expect(page).to_have_url(f"{site.url}/review?tab=proposed&offset=1")


async def test_text_that_htmx_would_act_on_stays_text_through_a_swap(site, admin_page):
    page, text = admin_page, "<hx-partial id=main><u hx-get=/>$&</u></hx-partial><head></head>"
    unit_id = await site.agent.propose(lesson("Plain"))
    await page.goto(f"{site.url}/knowledge/{unit_id}/edit")
    await page.get_by_label("Summary").fill(text)
    await press(page, "Save")
    await shows(page, text)
    await ready(page)
    await page.keyboard.press("a")
    await expect(page.get_by_role("status")).to_have_text(f"Approved “{text}”")
    await expect(page.locator("u")).to_have_count(0)
