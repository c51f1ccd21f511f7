"""An admin's work on the organisation's keys: seeing, rotating and revoking them, and moving the root."""

from pathlib import Path
from typing import Any, TypedDict

from pydantic_core import from_json, to_json

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.federation.founding import found, key_record, rename, root_key, take_new_key
from cqnode.node.files import write_secret
from cqnode.node.home import read_key
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.store.records import Held
from cqnode.schema.errors import Conflict, NotFound
from cqnode.schema.times import rfc3339
from cqnode.sync.envelope import Envelope
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import RECORD_TYPE, KeyRecord, Retraction, Signed, label_of, read_record


class CertifiedKey(TypedDict):
    id: str
    node: str
    node_name: str | None  # Known for this node and its peers.
    certified_at: str
    revoked: bool


class Description(TypedDict):
    organisation: str
    organisation_id: str
    node: str
    node_id: str
    key: str
    url: str | None
    pin: str | None
    root_key_is_here: bool
    keys: list[CertifiedKey]


class Revocation(TypedDict):
    key: str
    signed_again: int
    voided: int
    retractions: list[str]  # The units that the key retracted. They stay retracted, whoever held it.


async def describe(node: Node, caller: Caller) -> Description:
    caller.require(Role.ADMIN)
    await found(node)
    facts, trust = node.identity.facts, node.identity.trust
    names = {peer.node: peer.name for peer in await node.store.read.peers.all() if peer.org == trust.us}
    names[facts.node] = node.identity.name
    keys = [
        CertifiedKey(
            id=key,
            node=one.node,
            node_name=names.get(one.node),
            certified_at=rfc3339(one.time),
            revoked=not trust.is_live(org, key),
        )
        for (org, key), one in trust.certificates.items()
        if org == trust.us
    ]
    return Description(
        organisation=trust.name_of(trust.us),
        organisation_id=trust.us,
        node=node.identity.name,
        node_id=facts.node,
        key=facts.key,
        url=facts.url or None,
        pin=facts.pin or None,
        root_key_is_here=node.home.root_key.exists(),
        keys=keys,
    )


async def rename_organisation(node: Node, caller: Caller, name: str, root_path: Path | None) -> None:
    caller.require(Role.ADMIN)
    await found(node)
    await node.change(lambda ledger: rename(ledger, root_key(ledger, root_path), name))


async def export_root(node: Node, caller: Caller, path: Path, remove: bool) -> None:
    caller.require(Role.ADMIN)
    await found(node)
    if not node.home.root_key.exists():
        raise NotFound("The root key is not in this home folder")
    root = read_key(node.home.root_key)
    if not path.exists():
        write_secret(path, root.to_pem())
    if path.samefile(node.home.root_key) or path.read_bytes() != root.to_pem():
        raise Conflict(f"{path} already exists. Choose a new file")
    if remove:
        node.home.root_key.unlink()


async def rotate(node: Node, caller: Caller, root_path: Path | None) -> str:
    """Certify a new key for this node and destroy the old secret. What that signed stays valid."""
    caller.require(Role.ADMIN)
    await found(node)

    async def replace(ledger: Ledger) -> list[str]:
        facts, trust = ledger.identity.facts, ledger.trust
        await take_new_key(ledger, root_key(ledger, root_path))
        ledger.note(caller.name, "rotated the key", facts.key)
        return trust.keys_of(trust.us, facts.node)

    for earlier in await node.change(replace):  # Not only the last: a crash may have spared one.
        node.home.node_key(earlier).unlink(missing_ok=True)
    return node.identity.facts.key


async def revoke(node: Node, caller: Caller, key: str, since: int, root_path: Path | None) -> Revocation:
    """Void all that `key` signed, having signed again what this node received before `since`.

    The time in a record is the signer's word, so only the time of its arrival here is believed.
    """
    caller.require(Role.ADMIN)
    result = Revocation(key=key, signed_again=0, voided=0, retractions=[])
    after = 0

    async def check(ledger: Ledger) -> SecretKey:
        if not ledger.trust.is_live(ledger.trust.us, key):
            raise NotFound(f"{key} is not a live key of this organisation. `cqnode identity show` lists them")
        return root_key(ledger, root_path)

    async def step(ledger: Ledger) -> bool:
        """A page a transaction, so that other writes go on. Running it all again after a crash is safe."""
        nonlocal after
        page = await ledger.tables.records.of_organisation(ledger.trust.us, after)
        if not page:
            certified = ledger.trust.certificates[root.id, key]
            await ledger.add([key_record(ledger, root, key, certified.node, revoked=True)])
            ledger.note(caller.name, "revoked the key", key)
            return False
        after = page[-1].seq
        await _sign_again(ledger, [one for one in page if one.record.key == key], since, result)
        return True

    root = await node.change(check)
    if key == node.identity.facts.key or not node.identity.can_sign:
        await rotate(node, caller, root_path)
    while await node.change(step):
        pass
    result["retractions"] = list(dict.fromkeys(result["retractions"]))  # A public unit has two.
    return result


async def _sign_again(ledger: Ledger, held: list[Held], since: int, result: Revocation) -> None:
    key = ledger.identity.key
    kept = {}
    for one in held:
        if isinstance(one.record, Retraction):
            result["retractions"].append(one.record.unit.id)
        elif isinstance(one.record, KeyRecord) or one.received_at >= since:
            result["voided"] += 1
            continue
        fields: dict[str, Any] = from_json(one.envelope.payload)
        payload = to_json(fields | {"key": key.id})
        kept[label_of(payload)] = Signed(read_record(payload), Envelope.seal(RECORD_TYPE, payload, key))
    result["signed_again"] += len(kept)
    known = await ledger.tables.records.known(list(kept))
    await ledger.add([signed for label, signed in kept.items() if label not in known])
