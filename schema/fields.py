"""The checked field types from which every model is built, whichever way its data comes in."""

import math
import re
import secrets
from functools import lru_cache
from typing import Annotated, Any

import cq_schema
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic_core import to_json

from cqnode.schema.errors import Invalid
from cqnode.schema.times import SECOND_MS, now_ms

MAX_DOMAINS: int = cq_schema.DOMAINS_MAX_ITEMS
MAX_DOMAIN_LENGTH: int = cq_schema.DOMAIN_MAX_LENGTH
MAX_EXTENSION_KEYS: int = cq_schema.load_schema("knowledge_unit")["$defs"]["Extensions"]["maxProperties"]
MAX_EXTENSION_BYTES = 16 * 1024
MAX_EXTENSION_DEPTH = 8
RESERVED_NAMESPACE = "cqnode:"

_UNIT_ID = re.compile(r"^ku_[0-9a-f]{32}$")
_EXTENSION_KEY = re.compile(r"[a-z0-9][a-z0-9_-]*:[^\s\ufeff]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Model(BaseModel):
    """Immutable, and built on first use, so that a command pays only for the models it needs."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def new_id() -> str:
    return secrets.token_hex(16)


@lru_cache(maxsize=1)
def _prefix_during(second: int) -> str:
    return secrets.token_hex(2)


def new_row_id() -> str:
    """Those made in one second begin alike, so that an index takes them all in a page or two."""
    return _prefix_during(now_ms() // SECOND_MS) + secrets.token_hex(14)


def new_unit_id() -> str:
    return f"ku_{new_row_id()}"


def is_unit_id(text: str) -> bool:
    return bool(_UNIT_ID.fullmatch(text))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _one_line(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("must be one line, without control characters")
    return text


def _distinct_lines(names: list[str]) -> list[str]:
    _one_line("".join(names))
    return list(dict.fromkeys(filter(None, names)))


def _lowercased(domains: list[str]) -> list[str]:
    # Lowercasing can lengthen a tag that was at the limit.
    kept = _distinct_lines([domain.lower()[:MAX_DOMAIN_LENGTH].strip() for domain in domains])
    if not kept:
        raise Invalid("At least one non-empty domain is required")  # cq gives this as a plain `detail`.
    return kept


def _check_value(value: object, depth: int) -> None:
    if isinstance(value, str):
        _without_nul(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("must not hold NaN or an infinite number")
    elif isinstance(value, dict | list):
        if depth > MAX_EXTENSION_DEPTH:
            raise ValueError(f"must not be nested more than {MAX_EXTENSION_DEPTH} deep")
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_value(part, depth + 1)


def _checked_extensions(given: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in given.items() if not key.startswith(RESERVED_NAMESPACE)}
    if not kept:
        return kept
    if len(kept) > MAX_EXTENSION_KEYS:
        raise ValueError(f"must have at most {MAX_EXTENSION_KEYS} keys, not {len(kept)}")
    if not all(map(_EXTENSION_KEY.fullmatch, kept)):
        raise ValueError("each key must be namespace:key, with a lowercase namespace and no spaces")
    _check_value(kept, depth=1)
    if len(to_json(kept)) > MAX_EXTENSION_BYTES:
        raise ValueError(f"must take at most {MAX_EXTENSION_BYTES} bytes as JSON")
    return kept


def null_as(empty: type) -> BeforeValidator:
    """cq's Go client writes null for whatever is unset."""
    return BeforeValidator(lambda value: empty() if value is None else value)


NO_NUL = AfterValidator(_without_nul)
NOT_BLANK = AfterValidator(_not_blank)
ONE_LINE = AfterValidator(_one_line)
TRIMMED = StringConstraints(strip_whitespace=True)
DISTINCT = AfterValidator(_distinct_lines)

UnitId = Annotated[str, Field(pattern=_UNIT_ID.pattern)]
RandomId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Name = Annotated[str, TRIMMED, Field(min_length=1, max_length=64), ONE_LINE]

Domains = Annotated[
    list[Annotated[str, TRIMMED, Field(max_length=MAX_DOMAIN_LENGTH)]],
    Field(min_length=1, max_length=MAX_DOMAINS),
    AfterValidator(_lowercased),
]
Languages = Annotated[
    list[Annotated[str, TRIMMED, Field(max_length=cq_schema.LANGUAGE_MAX_LENGTH)]],
    Field(max_length=cq_schema.LANGUAGES_MAX_ITEMS),
    DISTINCT,
    null_as(list),
]
Frameworks = Annotated[
    list[Annotated[str, TRIMMED, Field(max_length=cq_schema.FRAMEWORK_MAX_LENGTH)]],
    Field(max_length=cq_schema.FRAMEWORKS_MAX_ITEMS),
    DISTINCT,
    null_as(list),
]
Pattern = Annotated[str, Field(max_length=cq_schema.PATTERN_MAX_LENGTH), NO_NUL, null_as(str)]
Remark = Annotated[str, Field(max_length=cq_schema.FLAG_DETAIL_MAX_LENGTH), NO_NUL, null_as(str)]
Extensions = Annotated[
    dict[str, Any],
    Field(json_schema_extra={"propertyNames": {"pattern": f"^{_EXTENSION_KEY.pattern}$"}}),
    AfterValidator(_checked_extensions),
    null_as(dict),
]
