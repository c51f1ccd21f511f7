"""The OpenAPI document, made from the routes and their models."""

import inspect
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from cqnode.node.api.replies import Error
from cqnode.node.api.routing import IDEMPOTENCY_HEADER, Route

type _Json = dict[str, Any]


def _parameters(route: Route) -> Iterator[_Json]:
    for name in re.findall(r"\{(\w+)\}", route.path):
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    if model := route.types.get("query"):
        schema = TypeAdapter(model).json_schema()
        for name, field in schema["properties"].items():
            yield {
                "name": name,
                "in": "query",
                "required": name in schema.get("required", ()),
                "schema": field,
            }
    if key := route.types.get("idempotency_key"):
        yield {"name": IDEMPOTENCY_HEADER, "in": "header", "schema": TypeAdapter(key).json_schema()}


def _operation(route: Route, schemas: dict[Any, _Json]) -> _Json:
    def content(kind: Any, media_type: str = "application/json") -> _Json:
        return {media_type: {"schema": schemas[kind]}}

    operation: _Json = {
        "operationId": route.function.__name__,
        "summary": inspect.getdoc(route.function),
        "parameters": list(_parameters(route)),
        "responses": {
            str(route.status): {
                "description": "Done.",
                "content": content(_reply(route), route.content_type),
            },
            "4XX": {"description": "Refused, with the cause.", "content": content(Error)},
            "503": {
                "description": "Too busy, or without its database. Trying again is safe.",
                "headers": {"Retry-After": {"required": True, "schema": {"type": "integer"}}},
                "content": content(Error),
            },
        },
    }
    if route.access.scopes:
        anonymous: list[_Json] = [] if route.access.refusal else [{}]
        operation["security"] = [*({scope.value: []} for scope in route.access.scopes), *anonymous]
    if body := route.types.get("body"):
        required = any(field.is_required() for field in body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": content(body)}
    return operation


def _reply(route: Route) -> Any:
    return route.reply or route.types["return"]


def openapi_document(routes: Sequence[Route], base_url: str) -> _Json:
    kinds = dict.fromkeys([Error, *map(_reply, routes), *filter(None, (r.types.get("body") for r in routes))])
    mode: JsonSchemaMode = "validation"
    found, shared = TypeAdapter.json_schemas(
        [(kind, mode, TypeAdapter(kind)) for kind in kinds], ref_template="#/components/schemas/{model}"
    )
    schemas = {kind: found[kind, mode] for kind in kinds}
    paths: _Json = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    scopes = sorted({scope.value for route in routes for scope in route.access.scopes})
    return {
        "openapi": "3.1.0",
        "info": {"title": "cqnode", "version": version("cqnode")},
        "servers": [{"url": base_url}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {scope: {"type": "http", "scheme": "bearer"} for scope in scopes},
        },
    }
