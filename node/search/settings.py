"""The `[search]` table of the settings."""

from typing import Annotated

import cq_schema
from pydantic import BeforeValidator, Field

from cqnode.schema.fields import ONE_LINE, TRIMMED, Model

_Tag = Annotated[str, TRIMMED, Field(min_length=1, max_length=cq_schema.DOMAIN_MAX_LENGTH), ONE_LINE]


def _pairs(value: object) -> object:
    """A variable cannot hold a table, so it holds `alias=tag,alias=tag`."""
    if not isinstance(value, str):
        return value
    pairs = [pair.split("=") for pair in value.split(",") if pair.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("write each as alias=tag, with commas between them")
    return dict(pairs)


class SearchSettings(Model):
    aliases: Annotated[dict[_Tag, _Tag], BeforeValidator(_pairs)] = Field(default_factory=dict)
    model: Annotated[str, TRIMMED, ONE_LINE] | None = None
