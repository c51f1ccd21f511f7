"""Ed25519 keys, named by their `did:key`."""

from functools import lru_cache
from typing import Annotated, Self

import base58
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AfterValidator, Field

_PREFIX = "did:key:z"
_ED25519_CODEC = b"\xed\x01"

# Anyone can forge a signature under one of the curve's eight small-order points, and `cryptography`
# accepts them as keys. These are their y coordinates.
_FIELD = 2**255 - 19
_ORDER_8_Y = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
_SMALL_ORDER_Y = {0, 1, _FIELD - 1, _ORDER_8_Y, _FIELD - _ORDER_8_Y}


def did_of(public_bytes: bytes) -> str:
    return _PREFIX + base58.b58encode(_ED25519_CODEC + public_bytes).decode()


@lru_cache(maxsize=1 << 14)
def _public_key(did: str) -> Ed25519PublicKey:
    raw = base58.b58decode(did.removeprefix(_PREFIX)).removeprefix(_ED25519_CODEC)
    if len(raw) != 32 or did_of(raw) != did:
        raise ValueError("must be the did:key of an Ed25519 key")
    y = int.from_bytes(raw, "little") % 2**255
    if y >= _FIELD or y in _SMALL_ORDER_Y:
        raise ValueError("is a small-order or non-canonical key")
    return Ed25519PublicKey.from_public_bytes(raw)


def _usable(did: str) -> str:
    _public_key(did)
    return did


KeyId = Annotated[str, Field(max_length=64), AfterValidator(_usable)]


def is_signed_by(key: str, message: bytes, signature: bytes) -> bool:
    try:
        _public_key(key).verify(signature, message)
    except InvalidSignature:
        return False
    return True


class SecretKey:
    def __init__(self, key: Ed25519PrivateKey | None = None) -> None:
        self._key = key or Ed25519PrivateKey.generate()
        self.id = did_of(self._key.public_key().public_bytes_raw())

    @classmethod
    def from_pem(cls, pem: bytes) -> Self:
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        key = load_pem_private_key(pem, password=None)
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError("not an Ed25519 key")
        return cls(key)

    def to_pem(self) -> bytes:
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        return self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)
