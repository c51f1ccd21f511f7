"""What callers send: a lesson, a flag on one, and a query for some."""

import hashlib
from enum import StrEnum
from typing import Annotated, Self

import cq_schema
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import to_json

from cqnode.schema import fields
from cqnode.schema.fields import NO_NUL, NOT_BLANK, Model, null_as

DEFAULT_RESULTS = 5
MAX_RESULTS = 50
MAX_QUERY_TEXT_LENGTH = 8000

_MAX_QUERY_TAG_LENGTH = 200


class Tier(StrEnum):
    LOCAL = "local"
    PRIVATE = "private"
    PUBLIC = "public"


class FlagReason(StrEnum):
    STALE = "stale"
    INCORRECT = "incorrect"
    DUPLICATE = "duplicate"


class Insight(Model):
    """None of the three may be blank."""

    summary: Annotated[str, Field(max_length=cq_schema.SUMMARY_MAX_LENGTH), NO_NUL, NOT_BLANK]
    detail: Annotated[str, Field(max_length=cq_schema.DETAIL_MAX_LENGTH), NO_NUL, NOT_BLANK]
    action: Annotated[str, Field(max_length=cq_schema.ACTION_MAX_LENGTH), NO_NUL, NOT_BLANK]


class Context(Model):
    languages: fields.Languages = Field(default_factory=list)
    frameworks: fields.Frameworks = Field(default_factory=list)
    pattern: fields.Pattern = ""


class Content(Model):
    """The part of a unit that a person approves, and that publishing shares."""

    domains: fields.Domains
    insight: Insight
    context: Annotated[Context, null_as(dict)] = Field(default_factory=Context)

    def fingerprint(self) -> str:
        """Equal for copies, whatever the order of their tags."""
        insight, context = self.insight, self.context
        tags = [sorted(self.domains), sorted(context.languages), sorted(context.frameworks)]
        texts = [insight.summary, insight.detail, insight.action, context.pattern]
        return hashlib.sha256(to_json([*tags, *texts])).hexdigest()[:32]


class Proposal(Content):
    """A lesson put up for review. Other keys, such as `id`, `tier` and `evidence`, are ignored."""

    extensions: fields.Extensions = Field(default_factory=dict)
    nominate: bool = Field(False, description="Ask the reviewer to publish it.")


class FlagRequest(Model):
    reason: FlagReason
    detail: fields.Remark = ""
    duplicate_of: Annotated[fields.UnitId | None, BeforeValidator(lambda value: value or None)] = None


def _searchable(text: str) -> str:
    """Without what no unit can hold and no database would take: NULs and lone surrogates."""
    return text.encode(errors="replace").decode().replace("\0", " ")


def _query_tags(tags: list[str]) -> list[str]:
    kept = [tag[:_MAX_QUERY_TAG_LENGTH] for tag in tags if tag.strip()][: fields.MAX_DOMAINS]
    return kept if "".join(kept).isprintable() else [*map(_searchable, kept)]


def _both_ends(text: str) -> str:
    """Some languages name the error before its trace, and some after."""
    half = MAX_QUERY_TEXT_LENGTH // 2
    return _searchable(text if len(text) <= 2 * half else f"{text[: half - 1]} {text[-half:]}").strip()


_QueryTags = Annotated[list[str], AfterValidator(_query_tags), null_as(list)]
QueryText = Annotated[str, AfterValidator(_both_ends), null_as(str)]


class Query(Model):
    """Too many tags, too much text or too high a limit are cut down, not refused."""

    model_config = ConfigDict(validate_by_name=True)

    domains: _QueryTags = Field(default_factory=list, description="Required unless there is text.")
    text: QueryText = Field("", alias="q", description="An error message or a task, as plain text.")
    languages: _QueryTags = Field(default_factory=list)
    frameworks: _QueryTags = Field(default_factory=list)
    pattern: Annotated[str, null_as(str)] = ""
    limit: Annotated[int, Field(gt=0), AfterValidator(lambda limit: min(limit, MAX_RESULTS))] = (
        DEFAULT_RESULTS
    )

    @model_validator(mode="after")
    def _asks_for_something(self) -> Self:
        if not self.text and "domains" not in self.model_fields_set:
            raise ValueError("give at least one of domains, or some text to search for")
        return self
