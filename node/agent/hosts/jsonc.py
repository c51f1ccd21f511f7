"""Edits JSON with comments in place: all but the edited member and its comma stays as it was."""

import json
from collections.abc import Sequence
from typing import Any

from cqnode.node.agent.hosts.jsonc_syntax import Member, Node, is_blank, parse

Keys = Sequence[str | int]


def load(text: str) -> Any:
    return {} if is_blank(text) else parse(text).value


def assign(text: str, keys: Keys, value: object) -> str:
    """Set a value, making the objects that lead to it. The index after an array's last appends."""
    if is_blank(text):
        text += "\n{}\n" if text and not text.endswith("\n") else "{}\n"
    node = parse(text)
    step = _indent_step(text, node)
    for depth, key in enumerate(keys):
        member = _member(node, key)
        if member is None:
            for inner in reversed(keys[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, node, key, value, step)
        node = member.node
    layout = step if _spans_lines(text, node) else None
    return text[: node.start] + _render(value, layout, _indent_at(text, node.start)) + text[node.end :]


def remove(text: str, keys: Keys) -> str:
    parent, member = _locate(text, keys)
    # Cuts go from right to left, so that each leaves the next one's offsets true.
    if member.comma is not None:
        text = text[: member.comma] + text[member.comma + 1 :]
    before, after = text[: member.start].rstrip(" \t"), text[member.node.end :]
    if after.lstrip(" \t").startswith(("\r", "\n")):
        before = before.removesuffix("\n")
    if len(parent.members) == 1:
        if before[parent.start + 1 :].strip() == "" and after.lstrip().startswith(("}", "]")):
            return before.rstrip() + after.lstrip()
    elif member.comma is None and (comma := parent.members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    return before + after


def prune(text: str, keys: Keys) -> str:
    """Remove an array or object that holds nothing, not even a comment."""
    node = _locate(text, keys)[1].node
    return remove(text, keys) if text[node.start : node.end] in ("[]", "{}") else text


def _member(node: Node, key: str | int) -> Member | None:
    matches = [member for member in node.members if member.key == key]
    if len(matches) > 1:
        raise ValueError(f'"{key}" appears twice in one object')
    return matches[0] if matches else None


def _locate(text: str, keys: Keys) -> tuple[Node, Member]:
    node = parse(text)
    for key in keys:
        if (found := _member(node, key)) is None:
            raise KeyError(key)
        parent, member, node = node, found, found.node
    return parent, member


def _append(text: str, parent: Node, key: str | int, value: object, step: str) -> str:
    last = parent.members[-1] if parent.members else None
    label = f"{_render(key)}: " if isinstance(key, str) else ""
    before = text[: parent.end - 1].rstrip(" \t\r\n")
    after = text[len(before) :]
    on_one_line = not _spans_lines(text, parent)

    if last and on_one_line:
        addition = f" {label}{_render(value)}"
    else:
        outer = _indent_at(text, parent.start)
        indent = _indent_at(text, last.start) if last else outer + step
        addition = f"\n{indent}{label}{_render(value, step, indent)}"
        if on_one_line:
            after = f"\n{outer}{after.lstrip()}"

    if last and last.comma is None:
        before = f"{before[: last.node.end]},{before[last.node.end :]}"
    elif last:
        addition += ","
    return before + addition + after


def _render(value: object, step: str | None = None, indent: str = "") -> str:
    return json.dumps(value, ensure_ascii=False, indent=step).replace("\n", f"\n{indent}")


def _spans_lines(text: str, node: Node) -> bool:
    return any(line_end in text[node.start : node.end] for line_end in "\r\n")


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line.removesuffix(line.lstrip(" \t"))


def _indent_step(text: str, root: Node) -> str:
    return (root.members and _indent_at(text, root.members[0].start)) or "  "
