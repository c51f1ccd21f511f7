"""The keys with which a node signs, and the names by which it tells organisations apart."""

from collections import defaultdict

from cqnode.node.doctor.findings import Finding, fault, ok, warning
from cqnode.node.home import read_key
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid

_ROTATE = "Give it a new one with `cqnode identity rotate`, adding --root FILE if the root key is elsewhere"


async def check_node_key(node: Node) -> list[Finding]:
    identity = node.identity
    if not identity.can_sign:
        return [fault("key", "This node's key was revoked, so it cannot approve, vote or be pulled", _ROTATE)]
    try:
        held = read_key(node.home.node_key(identity.facts.key))
    except Invalid as error:
        return [fault("key", str(error), _ROTATE)]
    if held.id != identity.facts.key:
        return [fault("key", f"The file of {identity.facts.key} holds another key", _ROTATE)]
    return [ok("key", f"This node signs with {held.id}")]


async def check_root_key(node: Node) -> list[Finding]:
    if not node.home.root_key.exists():
        return [ok("root key", "It is kept outside the home folder")]
    remedy = "Put the organisation's root key back, or delete this file and use --root"
    try:
        root = read_key(node.home.root_key)
    except Invalid as error:
        return [fault("root key", str(error), remedy)]
    if root.id != node.identity.trust.us:
        return [fault("root key", f"{node.home.root_key} is not this organisation's root key", remedy)]
    advice = "It cannot be revoked. Keep it offline: `cqnode identity export-root FILE --remove`"
    return [ok("root key", "It is in the home folder", advice)]


async def check_names(node: Node) -> list[Finding]:
    """An organisation chooses its own name, so one can take another's."""
    trust = node.identity.trust
    going_by = defaultdict(list)
    for org in sorted(trust.wanted()):
        going_by[trust.name_of(org).casefold()].append(org)
    return [
        warning(
            "names",
            f"Several organisations call themselves {trust.name_of(orgs[0])}: {', '.join(orgs)}",
            "Have one run `cqnode identity rename`, or run `cqnode peer trust ID distrust` on an impostor",
        )
        for orgs in going_by.values()
        if len(orgs) > 1
    ]
