"""How a laptop hands its outbox to a node, and the life of an entry.

    queued  --acknowledged-->  pending  --verdict-->  approved, rejected or retracted
    queued  --acknowledged by a server that gives no verdicts-->  sent
    queued  --refused------->  parked   --retry---->  queued
    pending --unknown to the node, which was restored from a backup-->  queued

A vote's entry is removed once it is acknowledged. Nothing but a reply in cq's form moves an entry on.
"""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field

from cqnode.schema.fields import Model, UnitId

ACCOUNT_PATH = "/outbox/account"
DELIVERIES_PATH = "/outbox/deliveries"
VERDICTS_PATH = "/outbox/verdicts"
MAX_PARCELS = 250
MAX_VERDICTS = 1000

RetryKey = Annotated[str, Field(pattern=r"^[\x21-\x7e]{1,128}$")]


class Kind(StrEnum):
    PROPOSE = "propose"
    CONFIRM = "confirm"
    FLAG = "flag"


class State(StrEnum):
    QUEUED = "queued"
    PARKED = "parked"
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    RETRACTED = "retracted"
    SENT = "sent"


UNDECIDED = (State.QUEUED, State.PARKED, State.PENDING)
FINISHED = (State.APPROVED, State.REJECTED, State.RETRACTED, State.SENT)


def is_refusal(status: int) -> bool:
    """Whether sending the same again would get the same answer."""
    return 400 <= status < 500 and status not in (401, 403, 408, 429)


class Account(Model):
    name: str


class Parcel(Model):
    key: RetryKey = Field(description="The idempotency key. A proposal's is its unit id.")
    kind: Kind
    unit_id: UnitId
    body: dict[str, Any] = Field({}, description="As for the route that takes one such proposal or flag.")


class Delivery(Model):
    parcels: Annotated[list[Parcel], Field(max_length=MAX_PARCELS)]


class Verdict(Model):
    state: Literal["pending", "approved", "rejected", "retracted", "unknown"]
    reason: str = ""


class Receipt(Model):
    key: str
    status: int = Field(description="What the route for one such entry would have answered.")
    detail: str = ""
    unit: dict[str, Any] | None = None
    verdict: Verdict | None = None


class Receipts(Model):
    receipts: list[Receipt]


class VerdictRequest(Model):
    unit_ids: Annotated[list[UnitId], Field(max_length=MAX_VERDICTS)]


class Verdicts(Model):
    verdicts: dict[str, Verdict]
