"""In a browser, from two nodes' first start to one receiving what the other published."""

import re

from playwright.async_api import expect

from support.console import PASSWORD, press, ready
from support.http import Api
from support.lessons import lesson
from support.waiting import eventually


async def become_admin(page, server):
    await page.goto((await eventually(lambda: re.search(r"\S+/setup\?\S+", server.log)))[0])
    await page.get_by_label("User name").fill("first")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_label("The same again").fill(PASSWORD)
    await press(page, "Make the admin and sign in")
    await expect(page.get_by_text("Three steps to shared lessons")).to_be_visible()


async def go_to(page, section):
    await page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


async def copied(page, what):
    await press(page, f"Copy {what}")
    await expect(page.get_by_text("Copied")).to_be_visible()
    return await page.evaluate("navigator.clipboard.readText()")


async def test_from_first_start_to_a_partner_receiving_a_unit(page, start_server, http):
    acme, globex = await start_server("acme"), await start_server("globex")
    await become_admin(page, acme)
    await go_to(page, "Connect")
    await page.get_by_label("What it is for").fill("laptop")
    await press(page, "Make the key")
    agent = Api(http, acme.url, await copied(page, "the key"))
    unit_id = await agent.propose(lesson("Retry only idempotent requests"))
    await go_to(page, "Peers")
    await press(page, "Invite a node")
    await press(page, "Make the invite")
    invite = await copied(page, "the invite")

    await become_admin(page, globex)
    await go_to(page, "Peers")
    await press(page, "Join with an invite")
    await page.get_by_label("The invite", exact=True).fill(invite)
    await press(page, "Continue")
    await expect(page.get_by_text("Nothing private is shared")).to_be_visible()
    await press(page, "Pair")
    await expect(page.get_by_role("status")).to_have_text("Paired with acme.")

    await page.goto(acme.url)  # Still signed in, though both nodes share a host.
    await page.get_by_role("link", name="Start reviewing").click()
    await ready(page)
    await page.keyboard.press("p")
    await expect(page.get_by_text("globex, at once")).to_be_visible()
    await ready(page)
    await page.keyboard.press("p")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    await eventually(Api(http, globex.url).unit, unit_id)
    await page.goto(f"{globex.url}/knowledge")
    await page.get_by_label("Search the text").fill("idempotent")
    await press(page, "Search")
    await expect(page).to_have_url(f"{globex.url}/knowledge?text=idempotent")
    await page.get_by_role("link", name="Retry only idempotent requests").click()
    await expect(page.locator("aside")).to_contain_text(re.compile(r"verified\s+Signed by\s*acme"))
