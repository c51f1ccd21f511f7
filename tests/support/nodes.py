"""Real nodes, each with its own home folder and port, run inside the test's event loop."""

import socket
from contextlib import AsyncExitStack

from cqnode.node.accounts.api_keys import KeyRequest, create_key
from cqnode.node.accounts.caller import OPERATOR, Role, Scope
from cqnode.node.accounts.credentials import mint
from cqnode.node.accounts.users import add_user
from cqnode.node.federation import pairing
from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.server import serving
from cqnode.node.settings import Settings
from support.commands import cqnode
from support.http import Api


class Site:
    """`anonymous`, `agent` (a member's API key) and `admin` (a session) call its API."""

    def __init__(self, session, home, like=None, **settings):
        """`like` is another server of the same node, whose accounts this one shares."""
        self.home = home
        self.settings = {"port": 0, "mdns": False} | settings
        self._session = session
        self._stack = AsyncExitStack()
        self._tokens = like and like._tokens

    async def start(self, **settings):
        """Once stopped, it starts again on the same port, unless given another."""
        self.settings |= settings
        self.node = await self._stack.enter_async_context(
            Node.open(Home(self.home), Settings(**self.settings))
        )
        self.url = await self._stack.enter_async_context(serving(self.node))
        if not self.settings["port"]:
            self.settings["port"] = int(self.url.rpartition(":")[2])
        self.anonymous = Api(self._session, self.url)
        self._tokens = self._tokens or [
            (await self.member("agent")).token,
            (await self.signed_in("admin")).token,
        ]
        self.agent, self.admin = map(self.anonymous.using, self._tokens)
        return self

    async def stop(self):
        await self._stack.aclose()

    @property
    def org(self):
        return self.node.identity.trust.us

    async def member(self, name):
        await add_user(self.node, OPERATOR, name, Role.MEMBER, None)
        key = await create_key(self.node, OPERATOR, name, KeyRequest(name="test", ttl="1d"))
        return self.anonymous.using(key["token"])

    async def signed_in(self, name, role=Role.ADMIN):
        """A session without the cost of hashing a password."""
        user = await add_user(self.node, OPERATOR, name, role, None)
        credential, token = mint(Scope.SESSION, user["id"])
        await self.node.store.write(lambda tables: tables.credentials.put(credential))
        return self.anonymous.using(token)

    async def approved(self, body=None):
        unit_id = await self.agent.propose(body)
        await self.admin.decide(unit_id, "approve")
        return unit_id

    async def published(self, body=None):
        unit_id = await self.agent.propose(body)
        await self.admin.decide(unit_id, "approve", publish=True, accept_warnings=True)
        return unit_id

    async def join(self, inviter, same_org=False, **how):
        invite = await pairing.invite(inviter.node, OPERATOR, pairing.Inviting(same_org=same_org))
        return await pairing.join(self.node, OPERATOR, invite, pairing.Joining(**how))

    async def cli(self, *arguments, **options):
        """Run a command on this home, and let the node see what it changed."""
        result = await cqnode(self.home, *arguments, **options)
        await self.node.store.catch_up()
        return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
