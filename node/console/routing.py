"""A console route is declared once, with the least role that may use it.

Its function asks for what it needs by the names of its parameters: `visit`, `node`, `caller`, `query` and
`form` (each checked by its model), and the names in its path.
"""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints
from urllib.parse import quote

from aiohttp import web
from pydantic import ValidationError

from cqnode.node.accounts.caller import Role, Scope
from cqnode.node.api.replies import status_of
from cqnode.node.api.routing import read_body
from cqnode.node.console import forms, guards
from cqnode.node.console.visit import Notice, Visit, link
from cqnode.node.node import Node
from cqnode.schema.errors import CqnodeError, Unauthenticated, explain

ANYONE = None
SIGN_IN_PATH = "/sign-in"

type _Function = Callable[..., Awaitable[web.Response]]


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    role: Role | None
    function: _Function

    @cached_property
    def types(self) -> Mapping[str, Any]:
        return {name: kind for name, kind in get_type_hints(self.function).items() if name != "return"}

    def handler(self, node: Node, prefix: str) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            response = await self._answer(Visit(node, request, prefix))
            for name, value in guards.HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return handle

    async def _answer(self, visit: Visit) -> web.Response:
        try:
            guards.require_known_host(visit.request, visit.node.settings)
            return await self._run(visit)
        except web.HTTPError as error:
            return web.Response(status=error.status, text=error.text)
        except ValidationError as error:
            return await _refusal(visit, 422, explain(error))
        except CqnodeError as error:
            return await _refusal(visit, status_of(error), str(error))

    async def _run(self, visit: Visit) -> web.Response:
        node, request, is_change = visit.node, visit.request, self.method == "POST"
        if is_change:
            guards.require_own_origin(request, node.settings)
        with contextlib.suppress(Unauthenticated):
            visit.caller = await node.authenticator.caller(visit.token, [Scope.SESSION])
        if self.role and not visit.caller.role:
            return _to_sign_in(visit)

        query = request.rel_url.raw_query_string.encode(errors="replace")
        fields = forms.parse(await read_body(request) if is_change else query)
        if self.role:
            visit.caller.require(self.role)
            if is_change:
                guards.require_form_token(dict(fields).get("form_token", ""), visit.token)

        given: dict[str, object] = {
            name: quote(text, errors="replace") for name, text in request.match_info.items()
        }
        given |= {"visit": visit, "node": node, "caller": visit.caller}
        given |= {
            name: forms.read(self.types[name], fields) for name in self.types.keys() & {"query", "form"}
        }
        return await self.function(*[given[name] for name in self.types])


def _to_sign_in(visit: Visit) -> web.Response:
    if visit.request.method == "POST":
        return visit.go(SIGN_IN_PATH, Notice("Your session had ended, so nothing was changed.", True))
    return visit.go(link(SIGN_IN_PATH, next=visit.here if visit.here != "/" else ""))


async def _refusal(visit: Visit, status: int, message: str) -> web.Response:
    """The page's script shows plain text beside the form, which so keeps what was typed into it."""
    if visit.is_scripted:
        return web.Response(status=status, text=message)
    return await visit.show("refusal.html", status, code=status, message=message)


class Pages(list[Page]):
    def get[Function: _Function](self, path: str, role: Role | None) -> Callable[[Function], Function]:
        return self._adder("GET", path, role)

    def post[Function: _Function](self, path: str, role: Role | None) -> Callable[[Function], Function]:
        return self._adder("POST", path, role)

    def _adder[Function: _Function](
        self, method: str, path: str, role: Role | None
    ) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.append(Page(method, path, role, function))
            return function

        return add
