"""Invites, and the one exchange by which two nodes swap feed tokens."""

import base64
import hashlib
import re
from typing import Annotated, Self

from pydantic import Field, ValidationError

from cqnode.discovery.addresses import API_PATH, NodeUrl
from cqnode.discovery.pins import Pin
from cqnode.discovery.transport import Endpoint, Transport
from cqnode.schema.errors import Invalid, RemoteError
from cqnode.schema.fields import Model, RandomId
from cqnode.sync.hello import EnvelopeText, Proof
from cqnode.sync.keys import KeyId

PAIR_PATH = "/federation/pair"
INVITE_PREFIX = "cqinvite1."
_PAIR_TIMEOUT_SECONDS = 60

_Token = Annotated[str, Field(pattern=r"^[\x21-\x7e]{16,256}$")]


class Invite(Model):
    url: NodeUrl
    org: KeyId
    secret: RandomId
    pin: Pin | None = None
    same_org: bool = False

    def __str__(self) -> str:
        encoded = base64.urlsafe_b64encode(self.model_dump_json(exclude_defaults=True).encode())
        return INVITE_PREFIX + encoded.decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        encoded = "".join(text.split()).removeprefix(INVITE_PREFIX)  # Mail and chat programs wrap long lines.
        encoded = re.sub(r"[^A-Za-z0-9_-]", "", encoded)
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(encoded + "=="))
        except ValueError:
            raise Invalid(
                f"That is not a whole invite. Copy all that `peer invite` printed, from {INVITE_PREFIX} on"
            ) from None


def nonce_for(secret: str) -> str:
    """The challenge that a joiner answers. Its prefix stops an invitee from having another node answer it."""
    return f"pair:{hashlib.sha256(secret.encode()).hexdigest()}"


class PairRequest(Model):
    secret: RandomId
    proof: Proof
    token: _Token | None = Field(None, description="For the joiner's feed. Absent if it only pulls.")


class PairReply(Model):
    token: _Token
    certificate: EnvelopeText | None = Field(None, description="The joiner's key, certified as an office's.")


async def redeem(transport: Transport, invite: Invite, proof: Proof, token: str | None) -> PairReply:
    reply = await transport.call(
        "POST",
        Endpoint(invite.url, invite.pin),
        API_PATH + PAIR_PATH,
        body=PairRequest(secret=invite.secret, proof=proof, token=token),
        timeout_seconds=_PAIR_TIMEOUT_SECONDS,
    )
    try:
        return PairReply.model_validate_json(reply.accepted())
    except ValidationError:
        raise RemoteError(f"{invite.url} did not answer as a cqnode does") from None
