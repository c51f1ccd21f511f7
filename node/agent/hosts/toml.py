"""Edits TOML in place.

tomlkit keeps a file's layout, but can move a key into another table or drop the comments that follow
a removed one. So each edit is read back, and refused unless it changed exactly what was meant.
"""

import tomllib
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import reduce
from typing import Any

import tomlkit

type Edit = Callable[[dict[str, Any]], object]


def load(text: str) -> dict[str, Any]:
    return tomllib.loads(text, parse_float=str)  # As text, nan equals itself.


def assign(text: str, keys: Sequence[str], value: object) -> str:
    """Set a value, making the tables that lead to it. A new table goes at the end, if it can."""

    def edit(document: dict[str, Any]) -> None:
        _parent(document, keys)[keys[-1]] = value

    addition: dict[str, Any] = {}
    edit(addition)
    head = text.removesuffix("\n") + "\n\n" if text else ""
    appended = head + tomlkit.dumps(addition)
    return appended if _is_result(appended, text, edit) else _apply(text, edit)


def remove(text: str, keys: Sequence[str]) -> str:
    edited = _apply(text, lambda document: _parent(document, keys).pop(keys[-1]))
    was_last = text.startswith(edited)
    return edited.removesuffix("\n") if was_last and edited.endswith("\n\n") else edited


def _parent(document: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return reduce(lambda table, key: table.setdefault(key, {}), keys[:-1], document)


def _apply(text: str, edit: Edit) -> str:
    document = tomlkit.parse(text)
    keeps_layout = document.as_string() == text
    edit(document)
    edited = _restore_comments(text, document.as_string())
    if not (keeps_layout and _is_result(edited, text, edit)):
        raise ValueError("the change would disturb other settings, so make it by hand")
    return edited


def _is_result(edited: str, original: str, edit: Edit) -> bool:
    expected = load(original)
    edit(expected)
    try:
        actual = load(edited)
    except tomllib.TOMLDecodeError:
        return False
    # A table with no header of its own goes when its last subtable does.
    return actual == {key: value for key, value in expected.items() if value != {} or key in actual}


def _restore_comments(original: str, edited: str) -> str:
    old, new = original.splitlines(keepends=True), edited.splitlines(keepends=True)
    lines = []
    for action, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if action != "equal":
            lines += [line for line in old[old_start:old_end] if line.lstrip().startswith("#")]
        lines += new[new_start:new_end]
    return "".join(lines)
