"""Making a home a node's: its organisation, the root key, and the certificates that the root signs."""

from pathlib import Path

from cqnode.node.files import write_secret
from cqnode.node.home import read_key
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.schema.errors import Conflict, Invalid
from cqnode.schema.lessons import Tier
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import KeyRecord, Signed


def _placeholder(org: str) -> str:
    return f"org-{org[-6:]}"


def root_key(ledger: Ledger, path: Path | None) -> SecretKey:
    """The organisation's root key, from the home folder unless it is kept at `path`."""
    if path is None and not ledger.home.root_key.exists():
        raise Conflict("This needs the organisation's root key, which is not here. Give its file with --root")
    root = read_key(path or ledger.home.root_key)
    if root.id != ledger.trust.us:
        raise Invalid(f"That is the key {root.id}, not this organisation's root key, {ledger.trust.us}")
    return root


def key_record(
    ledger: Ledger, root: SecretKey, subject: str, node: str, name: str | None = None, revoked: bool = False
) -> Signed:
    """It follows our other key records in time, since the latest one gives the organisation's name."""
    earlier = (one.time for one in ledger.trust.certificates.values() if one.org == root.id)
    record = KeyRecord(
        org=root.id,
        key=root.id,
        time=max(ledger.now, max(earlier, default=0) + 1),
        audience=Tier.PUBLIC,
        subject=subject,
        node=node,
        name=name or ledger.trust.name_of(root.id),
        revoked=revoked,
    )
    return Signed.by(root, record)


async def take_new_key(ledger: Ledger, root: SecretKey, name: str | None = None) -> None:
    """The key's file is written before the commit, so that a crash leaves no certified key without one."""
    key, facts = SecretKey(), ledger.identity.facts
    write_secret(ledger.home.node_key(key.id), key.to_pem())
    facts = facts._replace(organisation=root.id, node=facts.node or key.id, key=key.id)
    await ledger.tables.facts.put(facts)
    await ledger.add([key_record(ledger, root, key.id, facts.node, name)])


async def found(node: Node) -> None:
    """Give this home an organisation and a key of its own, unless it has them."""
    home = node.home

    async def begin(ledger: Ledger) -> None:
        if ledger.identity.facts.node:
            return
        if not home.root_key.exists():
            write_secret(home.root_key, SecretKey().to_pem())
        root = read_key(home.root_key)
        await take_new_key(ledger, root, node.settings.name or _placeholder(root.id))

    if home.connection.exists():
        raise Conflict(
            f"{home.path} is a laptop's home, connected to a node. Choose another folder with --home"
        )
    if not node.identity.facts.node:
        await node.change(begin)


async def rename(ledger: Ledger, root: SecretKey, name: str) -> None:
    await ledger.add([key_record(ledger, root, ledger.identity.key.id, ledger.identity.facts.node, name)])


async def record_address(node: Node, url: str, pin: str) -> None:
    """Note where this node serves. Its name is also the organisation's, if that has none yet."""
    name = node.settings.name

    async def record(ledger: Ledger) -> None:
        before, us = ledger.identity.facts, ledger.trust.us
        unnamed = ledger.trust.name_of(us) == _placeholder(us)
        if name and unnamed and ledger.identity.can_sign and node.home.root_key.exists():
            await rename(ledger, root_key(ledger, None), name)
        facts = before._replace(name=name or before.name, url=url, pin=pin)
        if facts != before:
            await ledger.tables.facts.put(facts)

    await node.change(record)
