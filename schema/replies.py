"""What a node answers about units. An absent value is left out, never null, as cq's schemas require."""

from typing import Any, NotRequired, TypedDict

from cqnode.schema.lessons import FlagReason, Tier

PROVENANCE_KEY = "cqnode:provenance"


class InsightText(TypedDict):
    summary: str
    detail: str
    action: str


class ContextTags(TypedDict):
    languages: list[str]
    frameworks: list[str]
    pattern: str


class Evidence(TypedDict):
    confidence: float
    confirmations: int
    first_observed: str
    last_confirmed: str


class Flag(TypedDict):
    reason: FlagReason
    timestamp: str
    detail: NotRequired[str]
    duplicate_of: NotRequired[str]


class BriefProvenance(TypedDict):
    """Kept short, since agents read it with every unit."""

    origin: str
    origin_id: str
    approved_at: str
    confirmed_by: int
    disputed: bool
    stale: bool


class KnowledgeUnit(TypedDict):
    id: str
    version: int
    domains: list[str]
    insight: InsightText
    context: ContextTags
    evidence: Evidence
    tier: Tier
    flags: list[Flag]
    created_by: NotRequired[str]
    superseded_by: NotRequired[str]
    extensions: NotRequired[dict[str, Any]]


class QueryResults(TypedDict):
    data: list[KnowledgeUnit]


class Stats(TypedDict):
    total_count: int
    tier_counts: dict[str, int]
    domain_counts: dict[str, int]
    confidence_distribution: dict[str, int]
    recent: list[KnowledgeUnit]
