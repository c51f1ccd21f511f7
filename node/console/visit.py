"""One request to the console, and the ways to answer it."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from aiohttp import web

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.api.proxy import client_address
from cqnode.node.console.guards import form_token
from cqnode.node.knowledge.statistics import pending_count
from cqnode.node.node import Node
from cqnode.schema.times import SECOND_MS
from cqnode.sync.audience import Audience

STRANGER = Caller("", Audience.PUBLIC)
_NOTICE_LENGTH = 300  # However it is encoded, it then fits a cookie.
_NOTICE_SECONDS = 30


class Notice(NamedTuple):
    """What the next page says about a change."""

    text: str
    is_warning: bool = False


def link(path: str, **query: object) -> str:
    """A path within the console. Empty values are left out."""
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


@dataclass
class Visit:
    node: Node
    request: web.Request
    prefix: str
    caller: Caller = STRANGER

    @property
    def token(self) -> str:
        return self.request.cookies.get(self._cookie("session"), "")

    @property
    def address(self) -> str:
        return client_address(self.request, self.node.settings.trust_forwarded_for)

    @property
    def here(self) -> str:
        """This request's path and query, as `link` would give them."""
        path = self.request.raw_path
        if self.request.path == self.prefix:
            return "/"
        return path.removeprefix(self.prefix) if path.startswith(f"{self.prefix}/") else path

    @property
    def is_scripted(self) -> bool:
        return "HX-Request" in self.request.headers

    def url(self, path: str, **query: object) -> str:
        return self.prefix + link(path, **query)

    async def show(self, template: str, status: int = 200, **values: object) -> web.Response:
        from cqnode.node.console.rendering import render

        is_reviewer = self.caller.has(Role.REVIEWER)
        notice = self._notice()
        page = render(
            template,
            url=self.url,
            caller=self.caller,
            identity=self.node.identity,
            form_token=form_token(self.token) if self.caller.role else "",
            pending=await pending_count(self.node, self.caller) if is_reviewer else 0,
            notice=notice,
            **values,
        )
        response = web.Response(text=page, status=status, content_type="text/html")
        if notice:
            self._set_cookie(response, "notice", "", 0)
        if self.request.method == "POST":  # Its address is not one to reload.
            response.headers["HX-Replace-Url"] = "false"
        return response

    def go(self, path: str, notice: Notice | str = "") -> web.Response:
        response = web.Response(status=303, headers={"Location": self.prefix + path})
        if notice:
            text, is_warning = Notice(notice) if isinstance(notice, str) else notice
            value = quote(f"{is_warning:d}{text[:_NOTICE_LENGTH]}", safe="")
            self._set_cookie(response, "notice", value, _NOTICE_SECONDS)
        return response

    def with_session(self, response: web.Response, token: str) -> web.Response:
        """An empty token signs the browser out."""
        seconds = self.node.settings.session_lifetime // SECOND_MS if token else 0
        self._set_cookie(response, "session", token, seconds)
        return response

    def _notice(self) -> Notice | None:
        value = unquote(self.request.cookies.get(self._cookie("notice"), "").encode(errors="replace"))
        return Notice(value[1:], value[0] == "1") if value else None

    def _cookie(self, purpose: str) -> str:
        """Browsers share cookies between ports, so two nodes on one machine need different names."""
        return f"cqnode-{purpose}-{self.node.identity.facts.node[-8:]}"

    def _set_cookie(self, response: web.Response, purpose: str, value: str, seconds: int) -> None:
        # Behind a proxy, only the page's origin tells whether the browser is on TLS.
        is_secure = self.request.secure or self.request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            self._cookie(purpose),
            value,
            max_age=seconds,
            path=self.prefix or "/",
            secure=is_secure,
            httponly=True,
            samesite="Strict",
        )
