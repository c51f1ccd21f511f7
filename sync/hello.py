"""How a node proves who it is: it signs the caller's challenge together with its address and TLS key.

The proof may travel over an unverified connection. Whoever relays it gains nothing, since the caller
then speaks only to the TLS key, or the certified name, that the node itself signed.
"""

from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

from pydantic import Field, ValidationError

from cqnode.discovery.addresses import API_PATH, NodeUrl
from cqnode.discovery.pins import Pin
from cqnode.schema.errors import Invalid, RemoteError, explain
from cqnode.schema.fields import Model, Name, RandomId, new_id
from cqnode.sync.envelope import MAX_ENVELOPE_BYTES, Envelope
from cqnode.sync.keys import KeyId, SecretKey
from cqnode.sync.records import RECORD_TYPE, KeyRecord, Time, read_record

if TYPE_CHECKING:  # It loads aiohttp, which most commands never need.
    from cqnode.discovery.transport import Endpoint, Transport

HELLO_PATH = "/federation/hello"
HELLO_TYPE = "application/vnd.cqnode.hello.v1+json"
HELLO_TIMEOUT_SECONDS = 10

EnvelopeText = Annotated[str, Field(max_length=MAX_ENVELOPE_BYTES)]


class Challenge(Model):
    nonce: RandomId


class Hello(Model):
    nonce: str
    org: KeyId
    node: KeyId
    name: Name
    time: Time
    url: NodeUrl | None = None
    pin: Pin | None = None


class Certificate(NamedTuple):
    """The root's word that a key is one of its nodes'."""

    record: KeyRecord
    envelope: Envelope

    @classmethod
    def read(cls, text: str) -> Self:
        envelope = Envelope.parse(RECORD_TYPE, text)
        record = read_record(envelope.payload)
        if not isinstance(record, KeyRecord) or record.revoked or not envelope.is_signed_by(record.org):
            raise Invalid("the certificate is not signed by its organisation's root key")
        return cls(record, envelope)

    @property
    def key(self) -> tuple[str, str]:
        """As `Trust` names it."""
        return self.record.org, self.record.subject


class Proof(Model):
    certificate: EnvelopeText
    hello: EnvelopeText

    @classmethod
    def of(cls, hello: Hello, key: SecretKey, certificate: Envelope) -> Self:
        sealed = Envelope.seal(HELLO_TYPE, hello.model_dump_json(exclude_none=True).encode(), key)
        return cls(certificate=certificate.to_json().decode(), hello=sealed.to_json().decode())

    def check(self, nonce: str) -> tuple[Hello, Certificate]:
        """What the node said, and the certificate of the key it said it with."""
        certificate = Certificate.read(self.certificate)
        envelope = Envelope.parse(HELLO_TYPE, self.hello)
        if not envelope.is_signed_by(certificate.record.subject):
            raise Invalid("the greeting is not signed by the certified key")
        try:
            hello = Hello.model_validate_json(envelope.payload)
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        if (hello.nonce, hello.org, hello.node) != (nonce, certificate.record.org, certificate.record.node):
            raise Invalid("the greeting answers another challenge, or speaks for another node")
        return hello, certificate


async def greet(transport: Transport, endpoint: Endpoint, org: str) -> tuple[Hello, Certificate]:
    """Have the node at `endpoint` prove that it belongs to `org`."""
    nonce = new_id()
    reply = await transport.call(
        "GET", endpoint, API_PATH + HELLO_PATH, params={"nonce": nonce}, timeout_seconds=HELLO_TIMEOUT_SECONDS
    )
    try:
        hello, certificate = Proof.model_validate_json(reply.accepted()).check(nonce)
    except ValidationError:
        raise RemoteError(f"{endpoint.url} did not answer as a cqnode does") from None
    except Invalid as error:
        raise RemoteError(f"{endpoint.url} could not prove who it is: {error}") from None
    if hello.org != org:
        raise RemoteError(f"{endpoint.url} belongs to another organisation, {hello.org}")
    return hello, certificate
