"""A unit's text, split into prose and code.

This is not Markdown, which would hide link targets and comments that an agent goes on to read.
Only white space and the backticks around code are left out.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r" *(`{3,}(?=[^`]*$)|~{3,})(.*)")
_INLINE = re.compile(r"`(?P<code>[^`\n]+)`|(?<=\])(?P<target>\(https?://[^\s()]+\))")
_LOOKS_LIKE_CODE = re.compile(r"^(\$ |#!|\t| {4}| {2}[^\s*-].*[({;,:=]$)|[{};]$", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} .+")
_PARAGRAPH_BREAK = re.compile(r"\n(?:[ \t]*\n)+")
_WRAPPED_LINE = re.compile(r"(?<=[^\n]{50})\n(?=[^\W\d]|[`(\[])")


class Block(NamedTuple):
    text: str
    is_code: bool = False
    label: str = ""  # What followed the opening fence.

    @property
    def is_heading(self) -> bool:
        return bool(_HEADING.fullmatch(self.text))


def blocks(text: str) -> Iterator[Block]:
    lines: list[str] = []
    fence = label = margin = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        found = _FENCE.fullmatch(line)
        if found and not fence:
            yield from _unfenced("\n".join(lines))
            lines, fence, label = [], found[1], found[2].strip()
            margin = line[: found.start(1)]
        elif found and found[1].startswith(fence) and not found[2].strip():
            yield Block("\n".join(lines), True, label)
            lines, fence, margin = [], "", ""
        else:
            lines.append(line.removeprefix(margin))
    yield from [Block("\n".join(lines), True, label)] if fence else _unfenced("\n".join(lines))


def _unfenced(text: str) -> Iterator[Block]:
    """Agents often give an action as bare code."""
    if "`" not in text and _LOOKS_LIKE_CODE.search(text.lstrip("\n").partition("\n")[0]):
        yield Block(text.strip("\n"), True)
        return
    for paragraph in filter(str.strip, _PARAGRAPH_BREAK.split(text.strip("\n"))):
        is_code = "`" not in paragraph and bool(_LOOKS_LIKE_CODE.search(paragraph))
        yield Block(paragraph if is_code else _WRAPPED_LINE.sub(" ", paragraph.strip()), is_code)


def action_blocks(action: str, detail: str) -> list[Block]:
    """An action that repeats code from the detail is code, fenced or not."""
    if any(block.is_code and action.strip() in block.text for block in blocks(detail)):
        return [Block(action.strip("\n"), True)]
    return list(blocks(action))


def spans(text: str) -> Iterator[tuple[str, str]]:
    """Each part of a line beside its kind: `words`, `code`, or the `target` of a link."""
    start = 0
    for found in _INLINE.finditer(text):
        kind = str(found.lastgroup)
        yield from [("words", text[start : found.start()]), (kind, found[kind])]
        start = found.end()
    yield "words", text[start:]
