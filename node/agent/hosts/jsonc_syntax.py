"""Reads JSON with comments and trailing commas, in one pass, noting where each value lies."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

MAX_DEPTH = 100

_FILLER = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_read_scalar = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class Node:
    value: Any
    start: int
    end: int
    members: list[Member] = field(default_factory=list)


@dataclass(slots=True)
class Member:
    """An object's property, or an array's element with its index as the key."""

    key: str | int
    start: int
    node: Node
    comma: int | None


def is_blank(text: str) -> bool:
    return _skip(text, 0) == len(text)


def parse(text: str) -> Node:
    """Raise ValueError, with the line and column, if the text is not one value."""
    root = _value(text, _skip(text, 0), 0)
    if (rest := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Expecting the end of the file", text, rest)
    return root


def _skip(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def _value(text: str, start: int, depth: int) -> Node:
    if not text.startswith(("{", "["), start):
        value, end = _read_scalar(text, start)
        return Node(value, start, end)
    if depth == MAX_DEPTH:
        raise json.JSONDecodeError(f"Nested more than {MAX_DEPTH} deep", text, start)

    is_object = text[start] == "{"
    closer = "}" if is_object else "]"
    members: list[Member] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        key, value_start = _key(text, at) if is_object else (len(members), at)
        node = _value(text, value_start, depth + 1)
        after = _skip(text, node.end)
        comma = after if text.startswith(",", after) else None
        members.append(Member(key, at, node, comma))
        at = after if comma is None else _skip(text, comma + 1)

    values = {member.key: member.node.value for member in members}
    return Node(values if is_object else list(values.values()), start, at + 1, members)


def _key(text: str, start: int) -> tuple[str, int]:
    """A property's name, and where its value starts."""
    if not text.startswith('"', start):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, start)
    key, end = _read_scalar(text, start)
    colon = _skip(text, end)
    if not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)
