"""DSSE envelopes. A signature covers the payload's bytes and its type, so nothing is ever re-encoded."""

import base64
import binascii
from typing import Any, NamedTuple, Self

from pydantic_core import from_json

from cqnode.schema.errors import Invalid
from cqnode.sync.keys import SecretKey, is_signed_by

MAX_PAYLOAD_BYTES = 128 * 1024
MAX_ENVELOPE_BYTES = 2 * MAX_PAYLOAD_BYTES


def _pre_authentication_encoding(payload_type: str, payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type.encode(), len(payload), payload)


def _decode(text: str) -> bytes:
    """DSSE allows both of base64's alphabets."""
    return binascii.a2b_base64(text.replace("-", "+").replace("_", "/"), strict_mode=True)


class Envelope(NamedTuple):
    payload_type: str
    payload: bytes
    signature: bytes

    @classmethod
    def seal(cls, payload_type: str, payload: bytes, key: SecretKey) -> Self:
        return cls(payload_type, payload, key.sign(_pre_authentication_encoding(payload_type, payload)))

    @classmethod
    def parse(cls, payload_type: str, text: bytes | str) -> Self:
        if len(text) > MAX_ENVELOPE_BYTES:
            raise Invalid(f"the envelope is longer than {MAX_ENVELOPE_BYTES} bytes")
        try:
            given: Any = from_json(text)
            given_type, payload = given["payloadType"], _decode(given["payload"])
            signatures = [_decode(signature["sig"]) for signature in given["signatures"]]
        except ValueError, TypeError, KeyError, AttributeError:
            raise Invalid("it is not a signed DSSE envelope") from None
        if given_type != payload_type:
            raise Invalid(f"the payload's type is not {payload_type}")
        if len(signatures) != 1:
            raise Invalid(f"it must have one signature, and has {len(signatures)}")
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise Invalid(f"the payload is longer than {MAX_PAYLOAD_BYTES} bytes")
        return cls(payload_type, payload, signatures[0])

    def is_signed_by(self, key: str) -> bool:
        message = _pre_authentication_encoding(self.payload_type, self.payload)
        return is_signed_by(key, message, self.signature)

    def to_json(self) -> bytes:
        return b'{"payloadType":"%b","payload":"%b","signatures":[{"sig":"%b"}]}' % (
            self.payload_type.encode(),
            base64.b64encode(self.payload),
            base64.b64encode(self.signature),
        )
