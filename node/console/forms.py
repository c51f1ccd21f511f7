"""Query strings and forms, read into models."""

from collections.abc import Iterable
from typing import Annotated, get_origin
from urllib.parse import parse_qsl

from pydantic import BaseModel, BeforeValidator, Field

from cqnode.schema.errors import Invalid

MAX_FIELDS = 1000


# Browsers read a second slash or a backslash as the start of another site's name.
ConsolePath = Annotated[
    str, Field(pattern=r"^/([\x21-\x2e\x30-\x5b\x5d-\x7e][\x21-\x7e]*)?$", max_length=4000)
]
Offset = Annotated[int, Field(ge=0, le=2**31)]


def _split_at_commas(texts: list[str]) -> list[str]:
    return [tag.strip() for text in texts for tag in text.split(",") if tag.strip()]


Tags = Annotated[list[str], BeforeValidator(_split_at_commas)]


def parse(encoded: bytes) -> list[tuple[str, str]]:
    try:
        fields = parse_qsl(
            encoded.decode(errors="replace"), keep_blank_values=True, max_num_fields=MAX_FIELDS
        )
    except ValueError:
        raise Invalid(f"A form may have at most {MAX_FIELDS} fields") from None
    if any("\0" in value for _, value in fields):
        raise Invalid("A field holds a NUL character. Remove it")
    return [(name, value.replace("\r\n", "\n")) for name, value in fields]


def read[Form: BaseModel](model: type[Form], fields: Iterable[tuple[str, str]]) -> Form:
    """A blank field takes its default, if it has one."""
    values: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    for name, value in fields:
        field = model.model_fields.get(name)
        if field is None or not (value or field.is_required()):
            continue
        if get_origin(field.annotation) is list:
            lists.setdefault(name, []).append(value)
        else:
            values[name] = value
    return model.model_validate(values | lists)
