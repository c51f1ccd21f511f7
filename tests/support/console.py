"""The console as a plain HTTP client sees it."""

import html
import re
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import add_user

PASSWORD = "a long enough password"


class Shown(NamedTuple):
    status: int
    url: URL
    headers: Any
    html: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]+>", "", self.html)).split())

    def field(self, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', self.html)[1])

    def links(self, containing):
        return [
            link
            for link in map(html.unescape, re.findall(r'href="([^"]+)"', self.html))
            if containing in link
        ]


class Visitor:
    """It keeps cookies, follows redirects, and sends its session's form token unless given another."""

    def __init__(self, url):
        self.url = url
        self.form_token = ""
        self.session = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))

    async def call(self, method, path, **options):
        async with self.session.request(method, URL(self.url + path, encoded=True), **options) as response:
            return Shown(response.status, response.url, response.headers, await response.text())

    async def get(self, path, **options):
        return await self.call("GET", path, **options)

    async def post(self, path, headers=None, follow=True, **fields):
        given = {"form_token": self.form_token} | fields
        data = [
            (name, one)
            for name, value in given.items()
            for one in (value if isinstance(value, list) else [value])
        ]
        return await self.call("POST", path, data=data, headers=headers, allow_redirects=follow)

    async def sign_in(self, name, password=PASSWORD):
        shown = await self.post("/sign-in", username=name, password=password)
        assert shown.status == 200, shown.text
        self.form_token = shown.field("form_token")
        return self


async def enrol(site, name, role=Role.ADMIN):
    await add_user(site.node, OPERATOR, name, role, PASSWORD)
    return name


async def sign_in(page, url, name):
    """In a browser."""
    await page.goto(url)
    await page.get_by_label("User name").fill(name)
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Sign out").wait_for()


async def ready(page):
    """Wait until the page takes decisions."""
    await page.locator("[data-ready]").wait_for()


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()
