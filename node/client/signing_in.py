"""A terminal's session on a node: getting one through the browser, keeping it, and calling with it."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from aiohttp import web
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from cqnode.discovery.transport import Transport
from cqnode.node.accounts.terminal import Authorization, Exchange, Grant, Providers, Start, challenge_for
from cqnode.node.home import Home
from cqnode.node.laptop.connection import Target
from cqnode.schema.errors import Invalid, RemoteError, Unauthenticated, explain

BROWSER_WAIT_SECONDS = 5 * 60
UNSUPPORTED = (404, 405, 501)  # How a cq server says that it lacks a route.
_LAST_PAGE = (
    '<!doctype html><meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">'
    "<title>cqnode</title><p>Your terminal has your answer. You can close this page."
)


class SessionEnded(Unauthenticated):
    """The node no longer takes the session's token."""


class Me(TypedDict):
    username: str


@with_config(ConfigDict(extra="allow"))
class Key(TypedDict):
    """What every cq server says of an API key."""

    id: str
    name: str
    labels: list[str]
    prefix: str
    expires_at: str | None
    revoked_at: str | None
    is_expired: bool


class NewKey(Key):
    token: str


class Keys(TypedDict):
    data: list[Key]


class SavedSession(Target):
    """Its `key` is the session's token, which goes to its `url` and no other."""

    saved_by = "cqnode auth login"

    username: str

    @staticmethod
    def path(home: Home) -> Path:
        return home.path / "session.json"


@dataclass(frozen=True)
class AccountApi:
    transport: Transport
    home: Home
    target: Target
    timeout_seconds: float

    async def call[Reply](
        self, method: str, path: str, reply: type[Reply], token: str = "", **more: Any
    ) -> Reply:
        api = await self.target.api(self.transport, self.home, self.timeout_seconds)
        answer = await self.transport.call(
            method, api, path, token=token, timeout_seconds=self.timeout_seconds, **more
        )
        if answer.status == 401 and token:
            raise SessionEnded("The session has ended. Run `cqnode auth login` again")
        try:
            return TypeAdapter(reply).validate_json(answer.accepted())
        except ValidationError as error:
            raise RemoteError(
                f"{self.target.url} did not answer as a cq node does ({explain(error)})"
            ) from None

    async def providers(self) -> list[str]:
        try:
            offered = await self.call("GET", "/oauth/providers", Providers)
        except RemoteError as error:
            if error.status not in UNSUPPORTED:
                raise
            raise RemoteError(
                f"{self.target.url} has no sign-in page. Use `cqnode auth login --username NAME`"
            ) from None
        return [one["name"] for one in offered["providers"] if one["enabled"]]

    async def keep(self, token: str) -> SavedSession:
        me = await self.call("GET", "/users/me", Me, token)
        session = SavedSession(url=self.target.url, pin=self.target.pin, key=token, username=me["username"])
        session.save(self.home)
        return session


async def token_from_browser(api: AccountApi, provider: str, show: Callable[[str], None]) -> str:
    """`show` gets the link that the user must open."""
    if provider.strip().lower() not in (offered := await api.providers()):
        raise Invalid(f"There is no provider named {provider}. Choose from: {', '.join(offered)}")
    answers: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def called_back(request: web.Request) -> web.Response:
        answers.put_nowait(dict(request.query))
        return web.Response(text=_LAST_PAGE, content_type="text/html")

    path, verifier = f"/cb/{secrets.token_urlsafe(24)}", secrets.token_urlsafe(48)
    app = web.Application()
    app.router.add_get(path, called_back)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        callback = f"http://127.0.0.1:{runner.addresses[0][1]}{path}"
        start = Start(provider=provider, code_challenge=challenge_for(verifier), redirect_uri=callback)
        show((await api.call("POST", "/oauth/native/start", Authorization, body=start))["authorization_url"])
        answer = await asyncio.wait_for(answers.get(), BROWSER_WAIT_SECONDS)
    except TimeoutError:
        raise Unauthenticated("Nobody answered in the browser in time. Run it again") from None
    finally:
        await runner.cleanup()
    if "exchange_code" not in answer:
        raise Unauthenticated(answer.get("error_description") or "The sign-in was refused")
    exchange = Exchange(exchange_code=answer["exchange_code"], code_verifier=verifier)
    return (await api.call("POST", "/oauth/native/exchange", Grant, body=exchange))["access_token"]
