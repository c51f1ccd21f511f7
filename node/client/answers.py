"""What the client's methods give back."""

import json
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from cqnode.node.laptop.standing import OutboxCounts
from cqnode.schema.lessons import Tier
from cqnode.schema.replies import KnowledgeUnit, Stats

REVIEW_KEY = "cqnode:review"  # The extension that marks the author's own unit while it is undecided.

ProposalState = Literal["local", "queued", "parked", "pending", "approved", "rejected", "retracted", "sent"]


@dataclass(frozen=True)
class Answer[Value]:
    value: Value
    warnings: list[str]
    """What the caller should know, such as that the node is offline and the value may be incomplete."""


@dataclass(frozen=True)
class Proposed:
    unit: KnowledgeUnit
    state: ProposalState
    similar: list[KnowledgeUnit]
    """Units that say much the same, closest first."""


@dataclass(frozen=True)
class Voted:
    unit_id: str
    unit: KnowledgeUnit | None
    """With the vote counted. None if the vote is queued and this machine has no copy of the unit."""
    queued: bool

    def as_json(self) -> object:
        return self.unit or {"id": self.unit_id, "queued": True}


class Concern(TypedDict):
    kind: str
    field: str
    excerpt: str


class Preview(TypedDict):
    tier: Tier  # Local or private: only a reviewer makes a unit public.
    nominated: bool
    node: NotRequired[str]
    existing: NotRequired[str]  # The id of an exact copy, which proposing would answer with.
    similar: list[KnowledgeUnit]
    concerns: list[Concern]  # What a reviewer would be warned of.


class ReplicaStatus(TypedDict):
    organisation: str
    organisation_id: str
    synced_at: NotRequired[str]  # Absent, as is the age, until the first sync is complete.
    age_seconds: NotRequired[int]


class Status(Stats):
    node: NotRequired[str]
    outbox: NotRequired[OutboxCounts]
    replica: NotRequired[ReplicaStatus]


class Connection(TypedDict):
    url: str
    organisation: NotRequired[str]  # Absent, as is the account, when the server is not a cqnode.
    organisation_id: NotRequired[str]
    account: NotRequired[str]


class OutboxEntry(TypedDict):
    id: str
    kind: str
    state: str  # A `ProposalState`, or `held` while it is queued for another node or account.
    unit_id: str
    node: str
    created_at: str
    attempts: int
    summary: NotRequired[str]
    reason: NotRequired[str]


def status_json(answer: Answer[Status]) -> object:
    """cq's status has its warnings inside it."""
    return {**answer.value, "warnings": answer.warnings} if answer.warnings else answer.value


def similarity_warnings(proposed: Proposed) -> list[str]:
    if proposed.state == "approved":
        return [f"The same lesson is already approved, as {proposed.unit['id']}. Confirm it if it held."]
    summaries = {unit["id"]: " ".join(unit["insight"]["summary"].split()) for unit in proposed.similar}
    return [f"It is much like {id}: {json.dumps(text, ensure_ascii=False)}" for id, text in summaries.items()]
