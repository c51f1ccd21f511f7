"""A route is declared once, and both its aiohttp handler and its OpenAPI entry are made from that.

A route's function asks for what it needs by the names of its parameters: `node`, `caller`, `request`,
`query` and `body` (each checked by its model), `idempotency_key`, and the names in its path.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_origin, get_type_hints
from urllib.parse import quote

from aiohttp import web
from pydantic import BaseModel, TypeAdapter, ValidationError

from cqnode.node.accounts.caller import Caller, Scope
from cqnode.node.api.connection import connection_of
from cqnode.node.api.replies import BadShape, json_response
from cqnode.node.node import Node
from cqnode.schema.errors import Unauthenticated

MAX_BODY_BYTES = 1024 * 1024
IDEMPOTENCY_HEADER = "Idempotency-Key"

type _Function = Callable[..., Awaitable[Any]]


class Access(NamedTuple):
    """The credentials that a route takes, and what it says to a request with none, if it needs one."""

    scopes: tuple[Scope, ...]
    refusal: str | None = None


OPEN = Access(())
READ = Access((Scope.KEY, Scope.SESSION))
KEY = Access((Scope.KEY,), "Invalid API key")
SESSION = Access((Scope.SESSION,), "Missing or invalid authorization header")
FEED = Access((Scope.FEED, Scope.KEY), "Invalid API key")


async def authenticate(node: Node, request: web.Request, access: Access) -> Caller:
    header = request.headers.get("Authorization")
    if header is None and access.refusal is None:
        return node.authenticator.anonymous()
    scheme, _, token = (header or "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated(access.refusal or "Invalid API key")
    return await node.authenticator.caller(token.strip(), access.scopes)


async def read_body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise web.HTTPUnsupportedMediaType(text="Send the body uncompressed")
    if request.content.is_eof():
        return await request.read()
    return await connection_of(request).wait_for_body(request)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    access: Access
    function: _Function
    status: int = 200
    reply: Any = None  # The reply's type, if the function gives it already encoded.
    content_type: str = "application/json"
    at_once: int | None = None  # For a body with free-form JSON, which takes up to 20 times its size parsed.

    @cached_property
    def types(self) -> Mapping[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    def handler(self, node: Node) -> Callable[[web.Request], Awaitable[web.Response]]:
        names = [name for name in self.types if name != "return"]
        in_path = [name for name in names if f"{{{name}}}" in self.path]

        async def handle(request: web.Request) -> web.Response:
            given: dict[str, Any] = {"node": node, "request": request}
            if self.access.scopes:
                given["caller"] = await authenticate(node, request, self.access)
            if "query" in names:
                given["query"] = self._query(request)
            if "body" in names:
                given["body"] = self._body(await read_body(request))
            if "idempotency_key" in names:
                given["idempotency_key"] = self._idempotency_key(request)
            for name in in_path:  # Ids are plain ASCII. Whatever else is quoted, and so is simply not found.
                given[name] = quote(request.match_info[name], errors="replace")
            result = await self.function(*map(given.__getitem__, names))
            return json_response(result, self.status, self.content_type)

        if self.at_once is None:
            return handle
        turns = asyncio.Semaphore(self.at_once)

        async def handle_in_turn(request: web.Request) -> web.Response:
            await read_body(request)  # First, or a slow sender would keep a turn.
            async with turns:
                return await handle(request)

        return handle_in_turn

    def _query(self, request: web.Request) -> Any:
        values: dict[str, Any] = {}
        for name, value in request.query.items():
            if name in self._repeatable:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        try:
            return self.types["query"].model_validate(values)
        except ValidationError as error:
            raise BadShape(["query"], error) from None

    def _body(self, sent: bytes) -> Any:
        try:
            return self.types["body"].model_validate_json(sent or b"{}")
        except ValidationError as error:
            raise BadShape(["body"], error) from None

    def _idempotency_key(self, request: web.Request) -> Any:
        try:
            return self._key_type.validate_python(request.headers.get(IDEMPOTENCY_HEADER))
        except ValidationError as error:
            raise BadShape(["header", IDEMPOTENCY_HEADER], error) from None

    @cached_property
    def _repeatable(self) -> frozenset[str]:
        model: type[BaseModel] = self.types["query"]
        return frozenset(
            name for name, field in model.model_fields.items() if get_origin(field.annotation) is list
        )

    @cached_property
    def _key_type(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.types["idempotency_key"])


class Routes(list[Route]):
    def get[Function: _Function](
        self, path: str, access: Access, **more: Any
    ) -> Callable[[Function], Function]:
        return self._adder("GET", path, access, more)

    def post[Function: _Function](
        self, path: str, access: Access, **more: Any
    ) -> Callable[[Function], Function]:
        return self._adder("POST", path, access, more)

    def _adder[Function: _Function](
        self, method: str, path: str, access: Access, more: dict[str, Any]
    ) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.append(Route(method, path, access, function, **more))
            return function

        return add
