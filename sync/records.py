"""The signed records from which all shared state is derived.

A record never changes. Its payload is stored and relayed as it came, so fields and kinds that this
version does not know reach the nodes that do.
"""

import hashlib
import re
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import from_json

from cqnode.schema import fields
from cqnode.schema.errors import Invalid, explain
from cqnode.schema.fields import Model, Name, RandomId, UnitId
from cqnode.schema.lessons import Content, FlagReason, Tier
from cqnode.schema.times import LATEST_MS
from cqnode.sync.envelope import Envelope
from cqnode.sync.keys import KeyId, SecretKey

RECORD_TYPE = "application/vnd.cqnode.record.v1+json"
MAX_FLAGS = 20
MAX_CLEARED_FLAGS = 1000

_TIME = re.compile(rb'"time": ?([0-9]{10})')

Time = Annotated[int, Field(strict=True, ge=0, le=LATEST_MS)]


class Ref(NamedTuple):
    """A unit, as records name it. Two organisations can use one id; they cannot share a Ref."""

    org: KeyId
    id: UnitId


class Flag(NamedTuple):
    id: RandomId
    reason: FlagReason
    time: Time
    duplicate_of: Ref | None = None


class Verdict(StrEnum):
    """Of each group, the stricter come later."""

    TRUST = "trust"
    REVIEW = "review"
    DISTRUST = "distrust"

    ACCEPT = "accept"
    BLOCK = "block"

    CLEAR = "clear"


Standing = Literal[Verdict.TRUST, Verdict.REVIEW, Verdict.DISTRUST]


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


class Record(Model):
    """What every record says. A record of an unknown kind is read this far."""

    kind: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,31}$")]
    org: KeyId
    key: KeyId
    time: Time
    audience: Annotated[Tier, Field(description="private or public")]
    unit: Ref | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        _require(self.audience is not Tier.LOCAL, "a record is private or public")
        self._check_kind()
        return self

    def _check_kind(self) -> None:
        """Raise ValueError if a rule of this kind is broken."""


class KeyRecord(Record):
    kind: Literal["key"] = "key"
    unit: None = None
    subject: KeyId
    node: KeyId
    name: Name
    revoked: bool = False

    def _check_kind(self) -> None:
        _require(self.key == self.org, "only the root key certifies or revokes a key")
        _require(self.audience is Tier.PUBLIC, "a key record is public")


class _ByOrigin(Record):
    unit: Ref

    def _check_kind(self) -> None:
        _require(self.unit.org == self.org, f"only a unit's origin signs its {self.kind} record")


class Baseline(Model):
    """The evidence that a unit had before it was approved."""

    confidence: Annotated[int, Field(ge=0, le=100)]
    confirmations: Annotated[int, Field(ge=0, le=10**9)]
    observed_at: Time
    confirmed_at: Time
    flags: Annotated[tuple[Flag, ...], Field(max_length=MAX_FLAGS)] = ()


class UnitRecord(_ByOrigin):
    kind: Literal["unit"] = "unit"
    content: Content
    extensions: fields.Extensions | None = None
    baseline: Baseline | None = None


class Supersession(_ByOrigin):
    kind: Literal["supersession"] = "supersession"
    successor: Ref


class Retraction(_ByOrigin):
    kind: Literal["retraction"] = "retraction"
    fingerprint: RandomId | None = None  # By which an office that never saw the text keeps copies out.


class Vote(Record):
    kind: Literal["vote"] = "vote"
    unit: Ref
    id: RandomId
    flag: FlagReason | None = None
    duplicate_of: Ref | None = None


class Ruling(Record):
    """Our decision on another organisation (`subject`) or on one unit (`unit`)."""

    kind: Literal["ruling"] = "ruling"
    verdict: Verdict
    subject: KeyId | None = None
    domains: fields.Domains | None = None
    otherwise: Standing | None = None
    fingerprint: RandomId | None = None
    flags: Annotated[list[RandomId], Field(max_length=MAX_CLEARED_FLAGS)] | None = None

    def _check_kind(self) -> None:
        on_unit = self.verdict in (Verdict.ACCEPT, Verdict.BLOCK, Verdict.CLEAR)
        _require(self.audience is Tier.PRIVATE, "a ruling is private")
        _require((self.unit is not None) == on_unit == (self.subject is None), "wrong subject for a verdict")

    @property
    def precedence(self) -> tuple[int, int, str]:
        """The latest ruling holds, and a tie goes to the stricter."""
        strictness = list(Verdict).index(self.verdict)
        return self.time, strictness, repr((self.domains, self.otherwise, self.fingerprint))


_KINDS: dict[str, type[Record]] = {
    "key": KeyRecord,
    "unit": UnitRecord,
    "supersession": Supersession,
    "retraction": Retraction,
    "vote": Vote,
    "ruling": Ruling,
}


def read_record(payload: bytes) -> Record:
    try:
        given: Any = from_json(payload, allow_inf_nan=False)
        return _KINDS.get(str(given["kind"]), Record).model_validate(given)
    except ValidationError as error:
        raise Invalid(explain(error)) from None
    except ValueError, TypeError, KeyError:
        raise Invalid("the payload is not a JSON object with a kind") from None


def digest_of(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()[:32]


def label_of(payload: bytes) -> str:
    """What a store knows a record by. Its time leads, so that an index of labels grows at one end."""
    time = _TIME.search(payload)
    return (time[1].decode() if time else "") + digest_of(payload)


class Signed(NamedTuple):
    """A record beside the envelope it came in."""

    record: Record
    envelope: Envelope

    @classmethod
    def by(cls, key: SecretKey, record: Record) -> Self:
        payload = record.model_dump_json(exclude_none=True).encode()
        return cls(record, Envelope.seal(RECORD_TYPE, payload, key))
