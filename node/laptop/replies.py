"""Reading what a cq server answers. Whatever is not in cq's form counts as no answer at all."""

import contextlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter
from pydantic_core import from_json

from cqnode.schema.errors import Invalid, NotFound, RemoteError
from cqnode.schema.fields import is_unit_id
from cqnode.schema.lessons import Tier
from cqnode.schema.replies import KnowledgeUnit, Stats
from cqnode.schema.times import now_ms, rfc3339
from cqnode.sync.outbox import is_refusal

if TYPE_CHECKING:
    from cqnode.discovery.transport import Reply


_MAX_DETAIL_LENGTH = 300


class KeyRefused(RemoteError):
    def __init__(self, url: str, has_key: bool, lapse: str | None) -> None:
        causes = {"expired": "has expired", "revoked": "was revoked"}
        cause = causes.get(lapse or "", "was not accepted" if has_key else "is missing")
        self.fact = f"the API key for {url} {cause}"
        super().__init__(f"{self.fact}: set CQ_API_KEY, or run `cqnode connect {url}`", 401)
        self.is_revoked = lapse == "revoked"


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _detail(body: bytes) -> str | None:
    try:
        detail = from_json(body)["detail"]
        if not isinstance(detail, str):  # Without each fault's `input`, which repeats what was sent.
            detail = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in detail)
    except ValueError, TypeError, LookupError:
        return None
    return str(detail)[:_MAX_DETAIL_LENGTH]


def read[Result](reply: Reply, url: str, parse: Callable[[Any], Result]) -> Result:
    """A refusal is raised as `NotFound` or `Invalid`, and what may pass as `RemoteError`."""
    if 200 <= reply.status < 300:
        try:
            return parse(from_json(reply.body, allow_inf_nan=False))
        except ValueError, TypeError, LookupError, AttributeError, Invalid:
            raise RemoteError(f"{url} did not answer as a cq node does", reply.status) from None
    detail = _detail(reply.body)
    if detail and is_refusal(reply.status):
        raise (NotFound if reply.status == 404 else Invalid)(detail)
    raise RemoteError(f"{url} answered {reply.status}" + (f": {detail}" if detail else ""), reply.status)


def _given(fields: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (fields or {}).items() if value is not None}


def read_unit(sent: dict[str, Any]) -> KnowledgeUnit:
    """Other servers write null for what is unset, or leave it out."""
    unit: dict[str, Any] = {"version": 1, "tier": Tier.PRIVATE} | _given(sent.get("knowledge_unit", sent))
    evidence = _given(unit.get("evidence"))
    if len(evidence) < 4:
        now = rfc3339(now_ms())
        evidence = {
            "confidence": 0.5,
            "confirmations": 1,
            "first_observed": now,
            "last_confirmed": now,
        } | evidence
    unit["evidence"] = evidence
    unit["context"] = {"languages": [], "frameworks": [], "pattern": ""} | _given(unit.get("context"))
    unit["flags"] = [_given(flag) for flag in unit.get("flags", ())]
    checked: KnowledgeUnit = adapter(KnowledgeUnit).validate_python(unit)
    if not (is_unit_id(checked["id"]) and 0 <= checked["evidence"]["confidence"] <= 1):
        raise ValueError("its id or its confidence is not cq's")
    return checked


def read_units(sent: list[Any]) -> tuple[list[KnowledgeUnit], int]:
    """The units that can be read, and how many cannot."""
    units = []
    for one in adapter(list[Any]).validate_python(sent):
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            units.append(read_unit(one))
    return units, len(sent) - len(units)


def read_stats(sent: dict[str, Any]) -> Stats:
    maps = {
        name: sent.get(name) or {} for name in ("tier_counts", "domain_counts", "confidence_distribution")
    }
    stats: Stats = adapter(Stats).validate_python({"total_count": sent["total_count"], "recent": [], **maps})
    stats["total_count"] = sum(stats["tier_counts"].values())  # Upstream's own total counts rejected units.
    stats["recent"], _ = read_units(sent.get("recent") or [])
    return stats
