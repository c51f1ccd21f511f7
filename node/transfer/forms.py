"""The forms in which cq's programs have written a unit, brought to today's. Checking it comes later."""

import math
import re
from typing import Any

import cq_schema
from pydantic import TypeAdapter, ValidationError

from cqnode.node.transfer.entries import Confidence
from cqnode.schema.scoring import CONFIRMATION_BOOST, FLAG_PENALTY, INITIAL_CONFIDENCE, hundredths

type Document = dict[str, Any]

_REVIEW_FIELDS = ("status", "reviewed_by", "reviewed_at", "created_at")
_OLD_TIERS = {"team": "private", "global": "public", "unspecified": None, "": None}
_CONFIDENCE: TypeAdapter[float] = TypeAdapter(Confidence)
_DASHED_ID = re.compile(r"ku_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_LIMITS = {
    "summary": cq_schema.SUMMARY_MAX_LENGTH,
    "detail": cq_schema.DETAIL_MAX_LENGTH,
    "action": cq_schema.ACTION_MAX_LENGTH,
    "pattern": cq_schema.PATTERN_MAX_LENGTH,
    "domains": cq_schema.DOMAINS_MAX_ITEMS,
    "languages": cq_schema.LANGUAGES_MAX_ITEMS,
    "frameworks": cq_schema.FRAMEWORKS_MAX_ITEMS,
}


def review_of(row: Any) -> Document:
    """From a row of a cq server's table, or an item of its review queue."""
    return {name: row[name] for name in _REVIEW_FIELDS if row.get(name)}


def modernised(unit: Document) -> Document:
    if isinstance(unit.get("knowledge_unit"), dict):
        unit = unit["knowledge_unit"] | {"review": review_of(unit)}
    if "domain" in unit and unit.get("domains") is None:
        domain = unit.pop("domain")
        unit["domains"] = [domain] if isinstance(domain, str) else domain
    if isinstance(tier := unit.get("tier"), str):
        tier = tier.strip().lower().removeprefix("tier_")
        unit["tier"] = _OLD_TIERS.get(tier, tier)
    _undash(unit, "id")
    _undash(unit, "superseded_by")
    for flag in _flags(unit):
        _undash(flag, "duplicate_of")
        if isinstance(reason := flag.get("reason"), str):
            flag["reason"] = reason.strip().lower().removeprefix("flag_reason_")
    if isinstance(evidence := unit.get("evidence"), dict):
        unit["evidence"] = {name: value for name, value in evidence.items() if value is not None}
    if (target := unit.get("_target_confidence")) is not None and "evidence" not in unit:
        unit |= _seeded(target, unit.get("_flag_reason", "stale"))
    return unit


def _flags(unit: Document) -> list[Document]:
    flags = unit.get("flags")
    return [flag for flag in flags if isinstance(flag, dict)] if isinstance(flags, list) else []


def _undash(holder: Document, name: str) -> None:
    if isinstance(unit_id := holder.get(name), str):
        holder[name] = unit_id.replace("-", "") if _DASHED_ID.fullmatch(unit_id) else unit_id or None


def _seeded(target: Any, reason: object) -> Document:
    """cq's seed file gives a confidence, which its loader reaches by confirming or flagging."""
    try:
        confidence = _CONFIDENCE.validate_python(target)
    except ValidationError:
        return {"evidence": {"confidence": target}}  # To be refused with the rest of the row's faults.
    gain = hundredths(confidence) - INITIAL_CONFIDENCE
    confirmations = 1 + max(0, math.ceil(gain / CONFIRMATION_BOOST))
    flags = [{"reason": reason}] * math.ceil(-gain / FLAG_PENALTY)
    return {"evidence": {"confidence": confidence, "confirmations": confirmations}, "flags": flags}


def shortened(unit: Document) -> Document:
    """A copy whose texts and lists of tags are cut to cq's limits, which its server does not enforce."""

    def cut(part: Any, limits: dict[str, int]) -> Any:
        if not isinstance(part, dict):
            return part
        return part | {name: _cut(part[name], limits[name]) for name in limits.keys() & part.keys()}

    copy: Document = cut(unit, _LIMITS)
    copy |= {name: cut(unit[name], _LIMITS) for name in ("insight", "context") if name in unit}
    if isinstance(unit.get("flags"), list):
        copy["flags"] = [cut(flag, {"detail": cq_schema.FLAG_DETAIL_MAX_LENGTH}) for flag in unit["flags"]]
    return copy


def _cut(value: object, limit: int) -> object:
    if isinstance(value, str) and len(value) > limit:
        return value[: limit - 1] + "…"
    return value[:limit] if isinstance(value, list) else value
