"""The link by which a node with no admin gets its first."""

from cqnode.node.accounts import tickets
from cqnode.node.accounts.caller import Role, Scope
from cqnode.node.accounts.sessions import Session, open_session
from cqnode.node.accounts.users import admins, enrol, new_user
from cqnode.node.node import Node
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Forbidden
from cqnode.schema.times import DAY_MS, now_ms

SETUP_PATH = "/setup"
LINK_LIFETIME_MS = DAY_MS
_NOBODY = ""


async def needs_admin(node: Node) -> bool:
    return not await admins(node.store.read)


async def first_start_link(node: Node, base_url: str) -> str | None:
    """None once there is an admin."""
    if not await needs_admin(node):
        return None
    code = await node.store.write(
        lambda tables: tickets.issue(tables, Scope.FIRST_START, _NOBODY, LINK_LIFETIME_MS)
    )
    return f"{base_url}{SETUP_PATH}?code={code}"


async def require_open(tables: Tables, code: str) -> None:
    if await admins(tables):
        raise Forbidden("This node already has an admin, so the link no longer works. Sign in instead")
    if not await tickets.find(tables, Scope.FIRST_START, code):
        raise Forbidden("This link is incomplete or has expired. Start `cqnode serve` again for a new one")


async def make_first_admin(node: Node, code: str, name: str, password: str) -> Session:
    await require_open(node.store.read, code)  # First, so that strangers cannot keep the hasher busy.
    user = await new_user(name, Role.ADMIN, password)

    async def make(tables: Tables) -> Session:
        await require_open(tables, code)
        await tables.credentials.revoke_all(_NOBODY, [Scope.FIRST_START], now_ms())
        await enrol(tables, user.name, user)
        return await open_session(node, tables, user)

    return await node.store.write(make)
