import shutil

import pytest

from cqnode.node.accounts.caller import Role
from support.console import Visitor, enrol, sign_in
from support.waiting import LIMIT_SECONDS


@pytest.fixture
async def visit():
    """`await visit(site)` is a stranger, and `await visit(site, Role.ADMIN)` is signed in as `the-admin`."""
    visitors = []

    async def start(site, role=None):
        visitors.append(Visitor(site.url))
        return await visitors[-1].sign_in(await enrol(site, f"the-{role}", role)) if role else visitors[-1]

    yield start
    for visitor in visitors:
        await visitor.session.close()


@pytest.fixture
async def admin(visit, site):
    return await visit(site, Role.ADMIN)


@pytest.fixture
async def page():
    """A page in Chromium. An error in its console fails the test, unless the test takes it from `errors`."""
    program = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=LIMIT_SECONDS * 1000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        context = await browser.new_context(
            ignore_https_errors=True, permissions=["clipboard-read", "clipboard-write"]
        )
        context.set_default_timeout(LIMIT_SECONDS * 1000)
        page = await context.new_page()
        page.errors = errors = []
        context.on(
            "console", lambda message: errors.append(message.text) if message.type == "error" else None
        )
        context.on("weberror", lambda failure: errors.append(str(failure.error)))
        yield page
        await browser.close()
    assert errors == []


@pytest.fixture
async def admin_page(page, site):
    await sign_in(page, site.url, await enrol(site, "the-admin"))
    return page
