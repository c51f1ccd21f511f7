"""Calling a node's API as one kind of caller."""

import json
from typing import Any, NamedTuple

from support.lessons import lesson


class Answer(NamedTuple):
    status: int
    json: Any
    headers: Any
    body: bytes


class Api:
    def __init__(self, session, url, token=None):
        self.session = session
        self.url = url
        self.token = token

    def using(self, token):
        return Api(self.session, self.url, token)

    async def call(self, method, path, headers=(), **options):
        sent = dict(headers) | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        async with self.session.request(
            method, f"{self.url}/api/v1{path}", headers=sent, **options
        ) as response:
            body = await response.read()
            parsed = json.loads(body) if response.content_type == "application/json" else None
            return Answer(response.status, parsed, response.headers, body)

    async def get(self, path, **params):
        return await self.call("GET", path, params=params)

    async def post(self, path, body=None, **options):
        return await self.call("POST", path, **({} if body is None else {"json": body}), **options)

    async def ok(self, method, path, **options):
        answer = await self.call(method, path, **options)
        assert 200 <= answer.status < 300, answer
        return answer.json

    async def query(self, *domains, **params):
        return (await self.ok("GET", "/knowledge", params={"domains": domains, **params}))["data"]

    async def found(self, *domains, **params):
        return [unit["id"] for unit in await self.query(*domains, **params)]

    async def unit(self, unit_id):
        """The unit, or None if it is not served."""
        answer = await self.get(f"/knowledge/{unit_id}")
        assert answer.status in (200, 404), answer
        return answer.json if answer.status == 200 else None

    async def lacks(self, unit_id):
        return await self.unit(unit_id) is None

    async def has_confidence(self, unit_id, confidence):
        unit = await self.unit(unit_id)
        return unit is not None and unit["evidence"]["confidence"] == confidence

    async def propose(self, body=None):
        return (await self.ok("POST", "/knowledge", json=body or lesson()))["id"]

    async def confirm(self, unit_id):
        return await self.ok("POST", f"/knowledge/{unit_id}/confirmations")

    async def flag(self, unit_id, reason="incorrect", **more):
        return await self.ok("POST", f"/knowledge/{unit_id}/flags", json={"reason": reason, **more})

    async def decide(self, unit_id, verb, **body):
        return await self.ok("POST", f"/review/{unit_id}/{verb}", json=body)
