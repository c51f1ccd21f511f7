"""The review pages in a browser."""

from playwright.async_api import expect

from support.console import press, ready
from support.lessons import lesson


async def queue_of(site, count):
    return [await site.agent.propose(lesson(f"Lesson {number}")) for number in range(count)]


async def statuses(site, ids):
    return [(await site.admin.ok("GET", f"/review/{unit_id}"))["status"] for unit_id in ids]


async def shows(page, summary):
    await expect(page.get_by_role("heading", name=summary)).to_be_visible()


async def test_a_doubled_or_held_key_or_click_decides_one_unit(site, admin_page):
    page, ids = admin_page, await queue_of(site, 5)
    await page.clock.install(time=0)
    await page.goto(f"{site.url}/review")
    await page.clock.pause_at(3600)  # The page's time now passes only when the test says so.
    await ready(page)

    await page.keyboard.press("a")
    await page.keyboard.press("a")
    await shows(page, "Lesson 1")
    await page.keyboard.press("a")
    await press(page, "Approve")
    await page.keyboard.press("s")
    await shows(page, "Lesson 2")

    await page.clock.run_for(1000)
    await page.keyboard.down("a")
    await shows(page, "Lesson 3")
    await page.clock.run_for(1000)
    await page.keyboard.down("a")
    await page.keyboard.up("a")
    await page.keyboard.press("s")
    await shows(page, "Lesson 4")
    assert await statuses(site, ids) == ["approved", "pending", "approved", "pending", "pending"]


async def test_a_queue_is_worked_by_keyboard_alone(site, admin_page):
    page, ids = admin_page, await queue_of(site, 4)
    keys = page.keyboard
    await page.goto(f"{site.url}/review")
    await ready(page)
    await keys.press("r")
    await keys.press("Escape")
    await keys.press("r")
    await keys.type("a spare reason\n")  # Its letters are shortcuts outside a field.
    await shows(page, "Lesson 1")

    await ready(page)
    await keys.press("e")
    await expect(page.get_by_label("Summary")).to_be_focused()
    await page.wait_for_load_state()
    await keys.type("Better ")
    await keys.press("Control+Enter")
    await shows(page, "Better Lesson 1")

    await ready(page)
    await keys.press("p")
    await shows(page, "Who gets it")
    await keys.press("Escape")
    await page.wait_for_url("**/review?*")

    await page.get_by_role("link", name="List").press("Enter")
    await page.wait_for_url("**/review/list?*")
    await ready(page)
    await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    await keys.press("x")
    await page.get_by_label("Lesson 3").press("Space")
    await keys.press("p")
    await shows(page, "Approve and publish 2 units?")
    assert "form_token" not in page.url
    await ready(page)
    await keys.press("p")
    await expect(page.get_by_role("status")).to_have_text("Approved and published 2 units.")

    await ready(page)
    await keys.press("x")
    await keys.press("a")
    await shows(page, "Nothing is waiting")
    assert await statuses(site, ids) == ["rejected", "approved", "approved", "approved"]
    assert sorted(await site.anonymous.found("testing")) == sorted(ids[1:3])
    assert (await site.node.store.read.units.get(ids[0])).reason == "a spare reason"


async def test_a_refusal_or_an_outage_keeps_what_was_typed(site, admin_page):
    page, [unit_id] = admin_page, await queue_of(site, 1)
    await page.goto(f"{site.url}/knowledge/{unit_id}/edit")
    await page.get_by_label("Detail").fill("Much careful work")
    await page.get_by_label("Action").fill(" ")
    await press(page, "Save")
    await expect(page.get_by_role("alert")).to_contain_text("action: must not be blank")

    await page.get_by_label("Action").fill("Keep it")
    await site.stop()
    await press(page, "Save")
    await expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.errors.clear()  # The browser logs both failed requests, and htmx the second.

    await site.start()
    await press(page, "Save")
    await expect(page.locator("article")).to_contain_text("Much careful work")
