"""Every string in a JSON-like document, with the path that leads to it."""

from collections.abc import Mapping
from typing import Any

type Document = Mapping[str, Any]
type FieldPath = tuple[str | int, ...]
type Field = tuple[FieldPath, str]


def fields_of(document: Document) -> list[Field]:
    """List the strings in order. Under `extensions` the keys are free text too, so they are included."""
    found: list[Field] = []
    for name, value in document.items():
        _collect(value, (name,), found, free_keys=name == "extensions")
    return found


def all_text(fields: list[Field]) -> str:
    """One text in which to rule out a whole document with a single scan."""
    return "\n".join([text for _, text in fields])


def _collect(value: object, path: FieldPath, found: list[Field], free_keys: bool) -> None:
    if isinstance(value, str):
        found.append((path, value))
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value):
            _collect(item, (*path, index), found, free_keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            inner = (*path, key)
            if not free_keys:
                _collect(item, inner, found, free_keys)
            elif isinstance(item, str):
                # Read as an assignment, since only its key shows that a value is a password.
                found.append((inner, f'{key}="{item}"'))
            else:
                found.append((inner, key))
                _collect(item, inner, found, free_keys)
