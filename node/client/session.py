"""An open home folder, and the desk that fits it now. Another process may connect it at any time."""

import math
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress

from yarl import URL

from cqnode.discovery.addresses import is_loopback
from cqnode.node.accounts.caller import OPERATOR, Caller
from cqnode.node.client.answers import Connection
from cqnode.node.client.connected_desk import ConnectedDesk
from cqnode.node.client.desk import Desk
from cqnode.node.client.laptop_desk import NO_NODE, LaptopDesk
from cqnode.node.laptop.connection import Choice, Target
from cqnode.node.laptop.line import Line, Need
from cqnode.node.laptop.report import Reach, Report
from cqnode.node.laptop.standing import Standings, take_news
from cqnode.node.node import Node
from cqnode.schema.errors import Conflict, Invalid, RemoteError

type Progress = Callable[[Report], object]


class Session:
    def __init__(self, node: Node, caller: Caller, choice: Choice, stack: AsyncExitStack) -> None:
        self.node = node
        self.caller = caller
        self.choice = choice
        self._stack = stack
        self._lines: dict[Target, Line] = {}
        self._line: Line | None = None
        self._saved: Target | None = None
        self._chosen_under: object = None
        self._standings = Standings(node, None)
        self._is_followed = False

    def _line_to(self, target: Target) -> Line:
        if target not in self._lines:
            self._lines[target] = Line(self.node, target, self.choice.timeout_seconds, self._stack)
        return self._lines[target]

    def line(self) -> Line | None:
        """Reading `connection.json` again costs as much as a query, so that waits until it is replaced."""
        if self.node.identity.facts.node:
            return None
        home, version = self.node.home, None
        with suppress(FileNotFoundError):
            file = home.connection.stat()
            version = file.st_ino, file.st_mtime_ns, file.st_size
        if self._chosen_under != (self.choice, version):
            self._saved, target = Target.saved(home), self.choice.target(home)
            self._line = self._line_to(target) if target else None
            self._chosen_under = self.choice, version
        return self._line

    def standings(self, line: Line | None) -> Standings:
        if self._standings.target is not (target := line.target if line else None):
            self._standings = Standings(self.node, target)
        return self._standings

    async def desk(self) -> Desk:
        if self.caller is not OPERATOR:
            return Desk(self.node, self.caller)
        if not self._is_followed:
            await self.node.store.catch_up()
        if self.node.identity.facts.node:
            self._require_own_address()
            return Desk(self.node, OPERATOR)
        if line := self.line():
            return ConnectedDesk(self.standings(line), line, self._saved, self._is_followed)
        return LaptopDesk(self.standings(None))

    async def account(self) -> str:
        """Who is acting, as far as is known without asking a node."""
        with suppress(Invalid):
            if line := self.line():
                recipient = (await self.standings(line).now()).link.recipient
                return recipient.split(" ", 2)[-1] or self.caller.name
        return self.caller.name

    def _require_own_address(self) -> None:
        if self.choice.addr:
            asked, own = Target.of(self.choice.addr).url, self.node.identity.facts.url
            if asked != own and not (is_loopback(asked) and URL(asked).port == URL(own).port):
                raise self._not_a_laptop()

    def _not_a_laptop(self) -> Conflict:
        return Conflict(
            f"{self.node.home.path} is a node's home, so it cannot be another node's client. "
            "Choose another folder with --home"
        )

    async def follow(self) -> None:
        async def in_background() -> None:
            from cqnode.node.laptop.following import follow

            await follow(self.line)

        await self.node.stay_current()
        self._is_followed = True
        self.node.spawn(in_background())

    async def required_line(self) -> Line:
        await self.node.store.catch_up()
        if line := self.line():
            return line
        raise self._not_a_laptop() if self.node.identity.facts.node else Conflict(NO_NODE)

    async def exchange(self, reach: Reach, progress: Progress | None) -> Report:
        from cqnode.node.laptop import replica
        from cqnode.node.laptop.exchange import Exchange

        line, report = await self.required_line(), Report()
        try:
            async with line.calling(Need.ASKED) as remote:
                await Exchange(line, remote, report, math.inf, progress).run(reach)
        except RemoteError as error:
            report.error = str(error)
        await replica.index(self.node)
        standing = await self.standings(line).now()
        report.warnings = [*report.refusals(), *standing.held_back(), *await take_news(self.node)]
        return report

    async def connect(self, target: Target) -> Connection:
        """Nothing is saved, or erased, until the node has answered and accepted the key."""
        from cqnode.node.laptop import replica
        from cqnode.node.laptop.exchange import Exchange
        from cqnode.node.laptop.replies import KeyRefused

        await self.node.store.catch_up()
        if self.node.identity.facts.node:
            raise self._not_a_laptop()
        line = self._line_to(target)
        async with line.calling(Need.ASKED) as remote:
            try:
                if (recipient := await remote.identify()) is None:
                    await remote.check_key()
            except KeyRefused as error:
                raise RemoteError(f"{error.fact}. Copy it again, or make a new one", error.status) from None
            held = await self.node.store.read.replicas.held()
            if held and not (recipient and recipient.hello.org == held.id):
                await replica.erase(self.node)
            target.save(self.node.home)
            await Exchange(line, remote, Report()).introduce(vouched_for=True)
        self.choice = self.choice._replace(addr="", key="")
        if recipient is None:
            return Connection(url=target.url)
        hello = recipient.hello
        return Connection(
            url=target.url, organisation=hello.name, organisation_id=hello.org, account=recipient.account
        )

    async def disconnect(self) -> bool:
        from cqnode.node.laptop import replica

        # The file goes first, so that no other process starts the replica again.
        was_connected = self.node.home.connection.exists()
        self.node.home.connection.unlink(missing_ok=True)
        return await replica.erase(self.node) or was_connected
