"""Running the checks that apply to a home folder."""

import asyncio
from collections.abc import Awaitable, Callable

from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import list_users
from cqnode.node.doctor.certificate import check_certificate
from cqnode.node.doctor.files import check_disk, check_modes
from cqnode.node.doctor.findings import Finding, ok, warning
from cqnode.node.doctor.keys import check_names, check_node_key, check_root_key
from cqnode.node.doctor.peers import check_peers, check_serving
from cqnode.node.node import Node

type Check = Callable[[Node], Awaitable[list[Finding]]]


async def check_admin(node: Node) -> list[Finding]:
    if any(user["role"] is Role.ADMIN for user in await list_users(node, OPERATOR)):
        return []
    return [warning("accounts", "Nobody can sign in as an admin", "cqnode user add NAME --role admin")]


async def check_model(node: Node) -> list[Finding]:
    if not node.settings.search.model:
        return [ok("search", "Text search goes by words alone, since search.model is not set")]
    if problem := await node.meanings.problem():
        return [warning("search", problem, "Until that is mended, text search goes by words alone")]
    return [ok("search", "The semantic model loads")]


_OF_EVERY_HOME: list[Check] = [check_modes, check_disk, check_model]
_OF_A_NODE: list[Check] = [
    check_node_key,
    check_root_key,
    check_certificate,
    check_serving,
    check_admin,
    check_names,
    check_peers,
]


async def examine(node: Node) -> list[Finding]:
    """It changes nothing. The findings name files and peers, so they are for whoever has the home folder."""
    checks = _OF_EVERY_HOME + (_OF_A_NODE if node.identity.facts.node else [])
    reports = await asyncio.gather(*(check(node) for check in checks))
    return [finding for report in reports for finding in report]
