"""The vectors in docs/protocol.md: what we write, what we accept, and what a stranger would compute."""

import base64
import hashlib
import json
import re
from pathlib import Path

import base58
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from cqnode.sync.envelope import Envelope
from cqnode.sync.hello import Proof
from cqnode.sync.keys import SecretKey
from cqnode.sync.pairing import Invite, nonce_for
from cqnode.sync.records import RECORD_TYPE, Signed, digest_of, read_record
from cqnode.sync.state import derive
from cqnode.sync.trust import Trust

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")
VECTORS = dict(re.findall(r"^([a-z_.]+) += (.+)$", PAGE.partition("## Test vectors")[2], re.MULTILINE))


def key(name):
    return SecretKey(Ed25519PrivateKey.from_private_bytes(bytes.fromhex(VECTORS[f"{name}.seed"])))


def envelope(name, payload_type=RECORD_TYPE):
    return Envelope(
        payload_type, VECTORS[f"{name}.payload"].encode(), base64.b64decode(VECTORS[f"{name}.sig"])
    )


def test_we_write_the_vectors_byte_for_byte():
    assert [key(name).id for name in ("root", "node")] == [VECTORS["root.id"], VECTORS["node.id"]]
    for name, signer in [("key", "root"), ("unit", "node"), ("vote", "node"), ("retraction", "node")]:
        given = envelope(name)
        assert Signed.by(key(signer), read_record(given.payload)).envelope == given
    assert envelope("retraction").to_json().decode() == VECTORS["retraction.envelope"]
    assert digest_of(envelope("unit").payload) == VECTORS["unit.digest"]
    assert read_record(envelope("unit").payload).content.fingerprint() == VECTORS["unit.fingerprint"]


def test_the_vectors_follow_from_the_pages_words_alone():
    for name in ("key", "unit", "vote", "retraction", "hello"):
        payload = VECTORS[f"{name}.payload"].encode()
        kind = f"application/vnd.cqnode.{'hello' if name == 'hello' else 'record'}.v1+json"
        signer = json.loads(payload).get("key", VECTORS["node.id"])
        public = Ed25519PublicKey.from_public_bytes(base58.b58decode(signer.removeprefix("did:key:z"))[2:])
        signed = f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload
        public.verify(base64.b64decode(VECTORS[f"{name}.sig"]), signed)

    content = json.loads(VECTORS["unit.payload"])["content"]
    insight, context = content["insight"], content["context"]
    parts = [sorted(content["domains"]), sorted(context["languages"]), sorted(context["frameworks"])]
    parts += [insight["summary"], insight["detail"], insight["action"], context["pattern"]]
    compact = json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode()
    assert hashlib.sha256(compact).hexdigest()[:32] == VECTORS["unit.fingerprint"]


def test_the_records_add_up_as_the_page_says():
    certificate, unit, vote, retraction = (
        read_record(envelope(name).payload) for name in ("key", "unit", "vote", "retraction")
    )
    trust, unit_id = Trust(VECTORS["root.id"], [certificate]), unit.unit.id
    assert derive(unit_id, {unit_id: [unit, vote]}, trust, lambda _: False).outside.confidence == 60
    assert derive(unit_id, {unit_id: [retraction, unit, vote]}, trust, lambda _: False) is None


def test_the_invite_and_the_proof_that_redeems_it():
    invite = Invite.parse(VECTORS["invite"])
    assert (str(invite), invite.secret) == (VECTORS["invite"], VECTORS["invite.secret"])
    hello = envelope("hello", "application/vnd.cqnode.hello.v1+json")
    proof = Proof(certificate=envelope("key").to_json().decode(), hello=hello.to_json().decode())
    assert proof.check(nonce_for(invite.secret))[0].org == VECTORS["root.id"]
