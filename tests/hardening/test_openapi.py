"""The OpenAPI document is valid, and true to what the node answers to requests generated from it.

For a longer search: `EXAMPLES=300 pytest tests/hardening/test_openapi.py --timeout=0`.
"""

import asyncio
import os

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from cqnode.node.api.app import API_ROUTES
from support.lessons import lesson

EXAMPLES = int(os.environ.get("EXAMPLES", 6))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
async def document(site):
    return (await site.anonymous.get("/openapi.json")).json


async def test_the_document_is_valid_and_has_every_route(document):
    schemathesis.openapi.from_dict(document).validate()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(API_ROUTES)


def exercise(operation, url, token, unit_ids, mode):
    """Gives the statuses that it got."""
    statuses = set()

    @settings(max_examples=EXAMPLES, database=None)
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([*unit_ids, None]))
    def call(case, unit_id):
        if unit_id and "unit_id" in (case.path_parameters or {}):
            case.path_parameters["unit_id"] = unit_id
        if isinstance(case.body, dict) and isinstance(case.body.get("wait_seconds"), int | float | str):
            case.body["wait_seconds"] = 0
        response = case.call(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, allow_redirects=False
        )
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    call()
    return statuses


async def test_generated_requests_get_the_replies_that_the_document_promises(site, document):
    schema = schemathesis.openapi.from_dict(document)
    unit_ids = [await site.published(lesson(extensions={"a:b": None})), await site.approved()]
    await site.agent.flag(unit_ids[0], "duplicate", duplicate_of=unit_ids[1], detail="As the other")
    statuses = set()
    for number, route in enumerate(API_ROUTES):
        operation = schema[route.path][route.method]
        wants_key = {"key": []} in operation.definition.raw.get("security", [])
        caller = site.agent if wants_key else await site.signed_in(f"admin{number}")
        some_ids = [await site.agent.propose(), *unit_ids]
        takes_input = route.types.keys() & {"query", "body", "idempotency_key"}
        for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:
            statuses |= await asyncio.to_thread(
                exercise, operation, f"{site.url}/api/v1", caller.token, some_ids, mode
            )
    assert statuses >= {200, 201, 404, 409, 422}
