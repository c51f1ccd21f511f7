"""What may stand between a laptop and its node, and a server that answers as upstream's does."""

import asyncio
import json
from collections import Counter

from aiohttp import web

from cqnode.schema.fields import new_unit_id

PORTAL_PAGE = "<!doctype html><title>Welcome aboard</title><p>Accept the terms to go online."


class Listener:
    """It keeps its port across `stop` and `start`, and records every request."""

    port = 0

    def __init__(self):
        self.requests = []
        self._runner = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def start(self):
        app = web.Application(client_max_size=4 << 20)
        app.router.add_route("*", "/{path:.*}", self._take)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    async def _take(self, request):
        self.requests.append(f"{request.method} {request.path_qs} {request.headers} {await request.text()}")
        return await self.answer(request)

    def saw(self, text):
        return [request for request in self.requests if text in request]


class Relay(Listener):
    """Passes requests on to `site`. `meddle(request, forward)`, when set, answers in its place."""

    meddle = None

    def __init__(self, session, site):
        super().__init__()
        self.site = site
        self._session = session

    async def answer(self, request):
        async def forward():
            url, body = self.site.url + request.raw_path, await request.read()
            async with self._session.request(
                request.method, url, data=body, headers=request.headers
            ) as reply:
                return web.Response(status=reply.status, body=await reply.read(), headers=reply.headers)

        return await (self.meddle(request, forward) if self.meddle else forward())


def on_deliveries(meddle):
    return lambda request, forward: meddle(request, forward) if "deliveries" in request.path else forward()


def always(status, text=PORTAL_PAGE, **headers):
    async def answer(request, forward):
        return web.Response(status=status, text=text, content_type="text/html", headers=headers)

    return answer


async def silence(request, forward):
    await asyncio.Event().wait()


async def lose_the_answer(request, forward):
    await forward()
    request.transport.abort()
    return web.Response()


class PlainServer(Listener):
    """cq's routes and no others: it mints its own ids, ignores retry keys, and writes null for the unset."""

    key = "plain-key"

    def __init__(self):
        super().__init__()
        self.units = {}
        self.approved = set()
        self.votes = Counter()

    async def answer(self, request):
        match request.method, request.path.split("/")[3:]:
            case "GET", ["health"]:
                return web.json_response({"status": "ok"})
            case "GET", ["knowledge"] if "domains" in request.query:
                return web.json_response({"data": [self.units[one] for one in self.approved]})
            case "GET", ["knowledge"]:
                fault = {"loc": ["query", "domains"], "msg": "Field required"}
                return web.json_response({"detail": [fault]}, status=422)
            case "GET", ["knowledge", "stats"]:
                return web.json_response(
                    {"total_count": len(self.units), "tier_counts": {"private": len(self.approved)}}
                )
            case "POST", _ if request.headers.get("Authorization") != f"Bearer {self.key}":
                return web.json_response({"detail": "Invalid API key"}, status=401)
            case "POST", ["knowledge"]:
                return self._propose(await request.json())
            case "POST", ["knowledge", unit_id, kind] if unit_id in self.approved:
                if json.loads(await request.text() or "{}").get("reason") == "duplicate":
                    return web.Response(status=500, text="Internal Server Error")
                self.votes[unit_id, kind] += 1
                return web.json_response(self.units[unit_id], status=201)
        return web.json_response({"detail": "Not Found"}, status=404)

    def _propose(self, sent):
        if "refuse" in sent["domains"]:
            return web.json_response({"detail": "That domain is not allowed"}, status=422)
        unit = sent | {
            "id": new_unit_id(),
            "tier": "private",
            "superseded_by": None,
            "extensions": None,
            "flags": None,
        }
        self.units[unit["id"]] = unit
        return web.json_response(unit, status=201)
