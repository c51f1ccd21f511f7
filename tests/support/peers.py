"""A simulated peer. It pairs and greets as a node does, and its feed holds whatever a test puts there."""

import asyncio

from aiohttp import web
from pydantic_core import to_json

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import pairing
from cqnode.schema.fields import new_id
from cqnode.schema.times import now_ms
from cqnode.sync.hello import Hello, Proof
from cqnode.sync.pairing import Invite
from support.http import Api
from support.signers import Organisation, line
from support.waiting import eventually


def page(cursor, lines):
    return web.Response(body=b"\n".join([to_json({"cursor": cursor, "records": len(lines)}), *lines, b""]))


class SimulatedPeer(Organisation):
    """Set `answer` to a handler to take over the feed. `requests` has the headers of all that it was sent."""

    def __init__(self, name):
        super().__init__(name)
        self.lines = [line(self.certificate)]
        self.answer = self._next_page
        self.requests = []
        self.skew_ms = 0
        self.page_size = 600
        self._pulled = 0
        self._grown = asyncio.Event()

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/api/v1/federation/{step}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def pair_with(self, site, **invite):
        given = Invite(url=self.url, org=self.org, secret=new_id(), **invite)
        await pairing.join(site.node, OPERATOR, given, pairing.Joining())
        return self

    def offer(self, *records):
        self.lines += map(line, records)
        self._grown.set()

    async def deliver(self, *records):
        """Offer them, and wait until the puller asks for what comes after."""
        self.offer(*records)
        await eventually(lambda: self._pulled == len(self.lines))

    async def pull(self, site, organisations, **request):
        """The site's feed, as this peer gets it."""
        api = Api(site.anonymous.session, site.url, self.token)
        return await api.post("/federation/feed", {"organisations": organisations, **request})

    async def _handle(self, request):
        self.requests.append(request.headers)
        match request.match_info["step"]:
            case "hello":
                said = {"org": self.org, "node": self.node, "name": self.name, "url": self.url}
                hello = Hello(nonce=request.query["nonce"], time=now_ms() + self.skew_ms, **said)
                return web.json_response(Proof.of(hello, self.key, self.certificate.envelope).model_dump())
            case "pair":
                self.token = (await request.json()).get("token")
                return web.json_response({"token": new_id()})
        return await self.answer(request)

    async def _next_page(self, request):
        asked = await request.json()
        start = int(asked["cursor"] or 0)
        self._pulled = start if asked["wait_seconds"] else 0  # One that waits has stored all before it.
        while asked["wait_seconds"] and start == len(self.lines):
            self._grown.clear()
            await self._grown.wait()
        lines = self.lines[start : start + self.page_size]
        return page(str(start + len(lines)), lines)
