"""Write load that remembers what was acknowledged."""

import asyncio

import aiohttp

from support.commands import cqnode
from support.http import Api
from support.lessons import lesson
from support.waiting import eventually


async def agent_on(server, http):
    await cqnode(server.home, "user", "add", "agent", "--role", "member")
    key = await cqnode(server.home, "key", "create", "agent", "--name", "test", "--ttl", "1d")
    return Api(http, server.url, key.out.strip())


class Load:
    """Runs each of `writes` in a loop. `acknowledged` has what they returned, unless they failed."""

    def __init__(self, *writes, each=4):
        self.acknowledged = []
        self._writes = writes * each
        self._is_running = True

    async def __aenter__(self):
        self._tasks = asyncio.gather(*map(self._repeat, self._writes))
        return self

    async def __aexit__(self, *_):
        self._is_running = False
        await self._tasks

    async def _repeat(self, write):
        while self._is_running:
            try:
                self.acknowledged.append(await write())
            except aiohttp.ClientError, Refused:
                await asyncio.sleep(0.02)

    async def gains(self, count):
        wanted = len(self.acknowledged) + count
        await eventually(lambda: self._tasks.done() or len(self.acknowledged) >= wanted)
        if self._tasks.done():
            self._tasks.result()


class Refused(Exception):
    pass


async def acknowledged(call):
    """The reply's body. The only refusal allowed is the one that says to try again."""
    answer = await call
    if answer.status == 503:
        raise Refused
    assert answer.status in (200, 201), answer
    return answer.json


def proposing(api):
    async def propose():
        return (await acknowledged(api.post("/knowledge", lesson())))["id"]

    return propose
