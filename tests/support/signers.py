"""An organisation's keys, with which a test signs whatever it likes."""

import hashlib
import itertools

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cqnode.schema.fields import new_id, new_unit_id
from cqnode.schema.lessons import Content, Tier
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import KeyRecord, Ref, Retraction, Signed, UnitRecord, Vote
from support.lessons import lesson

_times = itertools.count(1_800_000_000_000)


def seeded_key(words):
    return SecretKey(Ed25519PrivateKey.from_private_bytes(hashlib.sha256(words.encode()).digest()))


class Signer:
    """Signs for `org` with `key`, whether or not that is its right."""

    def __init__(self, org, key):
        self.org = org
        self.key = key

    def sign(self, kind_, **fields):
        usual = {"org": self.org, "key": self.key.id, "time": next(_times), "audience": Tier.PUBLIC}
        return Signed.by(self.key, kind_(**usual | fields))

    def unit(self, body=None, unit_id=None, **fields):
        content = Content.model_validate(body or lesson())
        return self.sign(UnitRecord, unit=Ref(self.org, unit_id or new_unit_id()), content=content, **fields)

    def vote(self, unit, **fields):
        return self.sign(Vote, **{"unit": unit, "id": new_id()} | fields)

    def retraction(self, unit_id, **fields):
        return self.sign(Retraction, unit=Ref(self.org, unit_id), **fields)


class Organisation(Signer):
    def __init__(self, name, root=None, key=None):
        self.name = name
        self.root = root or SecretKey()
        super().__init__(self.root.id, key or SecretKey())
        self.node = self.key.id
        self.certificate = self.key_record(self.key)

    def key_record(self, key, **fields):
        root = Signer(self.org, self.root)
        return root.sign(KeyRecord, **{"subject": key.id, "node": self.node, "name": self.name} | fields)


def id_of(signed):
    return signed.record.unit.id


def line(signed):
    return signed if isinstance(signed, bytes) else signed.envelope.to_json()
