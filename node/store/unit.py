"""A unit as this node keeps it, and the marks by which the index finds it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from cqnode.schema.lessons import Content, Tier
from cqnode.schema.tags import fold
from cqnode.schema.times import DAY_MS
from cqnode.sync.audience import Audience, may_see
from cqnode.sync.records import Ref
from cqnode.sync.state import Status
from cqnode.sync.tally import Tally

REVIEWABLE = (Status.PENDING, Status.APPROVED, Status.REJECTED)
_AUDIENCES = tuple(Audience)


class Listing(NamedTuple):
    """All that the index knows of a unit. Each text holds one term a line."""

    slot: int
    seq: int
    id: str
    domains: str
    context: str
    marks: str
    confirmed_at: int
    text_id: int  # 0 when it has no text.


@dataclass(slots=True)
class Unit:
    id: str
    origin: str
    status: Status
    tier: Tier
    created_at: int
    inside: Tally
    outside: Tally | None = None
    author: str | None = None  # Only on the node that took the proposal.
    nominated: bool = False
    reviewed_by: str | None = None
    reviewed_at: int | None = None
    reason: str | None = None
    contested: bool = False  # Another organisation, or other content, claims the same id.
    fingerprint: str = ""
    domains: str = ""
    context: str = ""
    body: bytes = b""
    # Where it is stored. Only the units table sets these.
    slot: int = 0
    seq: int = 0
    text_id: int | None = None
    stored_body: bytes = b""

    @property
    def ref(self) -> Ref:
        return Ref(self.origin, self.id)

    def tally_for(self, audience: Audience) -> Tally | None:
        """The unit's evidence as `audience` sees it, or None if they may not know that it exists."""
        if self.status is not Status.APPROVED or not may_see(audience, self.tier):
            return None
        return self.inside if may_see(audience, Tier.PRIVATE) else self.outside

    def is_reviewable(self) -> bool:
        return self.status in REVIEWABLE and may_see(Audience.ORGANISATION, self.tier)

    def text(self) -> dict[str, Any]:
        """`domains`, `insight`, `context` and `extensions`, as plain data."""
        text: dict[str, Any] = from_json(self.body)
        return text

    def set_text(self, content: Content, extensions: dict[str, Any], fingerprint: str) -> None:
        context = content.context
        self.fingerprint = fingerprint
        self.body = to_json(
            {
                "domains": content.domains,
                "insight": content.insight,
                "context": context,
                "extensions": extensions,
            }
        )
        self.domains = "\n".join([f"tag:{domain}" for domain in content.domains])
        self.context = "\n".join(
            [f"language:{fold(language)}" for language in context.languages]
            + [f"framework:{fold(framework)}" for framework in context.frameworks]
            + [f"pattern:{fold(context.pattern)}"] * bool(context.pattern.strip())
        )

    def erase(self, status: Status) -> None:
        self.status = status
        self.body, self.domains, self.context, self.reason = b"", "", "", None
        self.inside, self.outside = Tally(self.created_at, self.created_at), None
        self.contested = False

    def marks(self) -> str:
        """Its state, as index terms. Most units share theirs with many others."""
        marks = []
        for audience in _AUDIENCES:
            if tally := self.tally_for(audience):
                marks.append(f"seen:{audience}\nconfidence-{audience}:{tally.confidence}")
                if tally.confidence and not tally.successor:
                    marks.append(f"ranked:{audience}")
        if self.body:
            marks.append(f"tier:{self.tier}\norigin:{self.origin}")
        if self.is_reviewable():
            marks.append(f"status:{self.status}\nconfidence-review:{self.inside.confidence}")
            if self.author is not None:
                marks.append(f"proposed:{self.created_at // DAY_MS}")
                if self.status is Status.PENDING:
                    marks.append(f"waiting:{self.author}")
            if self.reviewed_at:
                marks.append(f"{self.status}:{self.reviewed_at // DAY_MS}")
            if self.inside.flags:
                marks.append("is:flagged")
            if self.inside.successor:
                marks.append("is:superseded")
            if self.contested:
                marks.append("is:contested")
        return "\n".join(marks)
