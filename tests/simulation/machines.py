"""A machine: one home folder, and the process that has it open."""

import asyncio
import contextvars
from contextlib import AsyncExitStack

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.client.session import Session
from cqnode.node.federation.founding import found, record_address
from cqnode.node.federation.pulling import pull_from_peers
from cqnode.node.home import Home
from cqnode.node.laptop.connection import Choice
from cqnode.node.node import Node
from cqnode.node.settings import Settings
from simulation.determinism import here
from simulation.disks import Disk


class PowerCut(Exception):
    """The machine went down before it answered."""


class Machine:
    def __init__(self, name, folder, founder=None, server=None):
        """An office has a `founder`, the first node of its organisation. A laptop has a `server`."""
        self.name = name
        self.url = f"https://{name}.test"
        self.server = server
        self.founder = server.founder if server else founder or self
        self.home = Home(folder / name)
        self.settings = Settings(name=name, repeat_vote_window=0)  # So that a vote taken twice counts twice.
        self.disk = Disk(self.home)
        self.node = None
        self.tasks = {}
        self.skew_ms = 0
        self.fuse = None  # How many more statements run before the power fails.
        self._stopping = None

    async def run(self, work):
        """Await the coroutine `work` on this machine."""
        context = contextvars.Context()
        context.run(here.set, self)
        try:
            return await asyncio.create_task(work, context=context)
        except asyncio.CancelledError:
            if asyncio.current_task().cancelling():
                raise
            raise PowerCut from None

    async def start(self):
        self._stopping = asyncio.Event()
        await self.run(self._launch())

    async def _launch(self):
        ready = asyncio.get_running_loop().create_future()
        self._process = asyncio.create_task(self._live(ready))
        await asyncio.wait([ready, self._process], return_when=asyncio.FIRST_COMPLETED)
        if self._process.done():
            self._process.result()

    async def _live(self, ready):
        async with Node.open(self.home, self.settings) as node, AsyncExitStack() as stack:
            await node.stay_current()
            if self.server:
                self.session = Session(node, OPERATOR, Choice("", "", None), stack)
            else:
                await found(node)
                await record_address(node, self.url, "")
                node.spawn(pull_from_peers(node))
            self.node = node
            ready.set_result(None)
            await self._stopping.wait()

    async def stop(self):
        self.node = self.fuse = None
        self._stopping.set()
        await asyncio.wait([self._process])
        self._end_tasks()

    def draw_power(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.lose_power()

    def lose_power(self):
        self.node = self.fuse = None
        self.disk.lose_power()
        self._end_tasks()

    def _end_tasks(self):
        for task in self.tasks:
            task.cancel()
