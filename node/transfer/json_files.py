"""Reading JSON Lines, or JSON as programs print it, a unit at a time and in bounded memory."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import TextIO, cast

from cqnode.node.transfer.rows import Row, parse_row
from cqnode.schema.errors import Invalid

MAX_ROW_LENGTH = 1024 * 1024

_TOO_LONG = f"it is longer than {MAX_ROW_LENGTH} characters"
_BLANK = "\ufeff\x1a\xa0 \t\n"  # Files that were joined hold a byte-order mark each.
_REMARKS = ("#", "//", "```")  # Lines that people add, or paste with the JSON.
_FILLER = rf"(?:[{_BLANK},]++|(?:{'|'.join(_REMARKS)}).*+)*+"
_OPENING = r'\[|\{\s*"data"\s*:\s*\['  # A bare array, or the API's answer to a query.

_STARTS_AS_JSON = re.compile(rf"{_FILLER}(\Z|[{{\[])")
_LINE_OF_JSON = re.compile(r"^[ \t]*[{\[]", re.MULTILINE)
_SPANS_LINES = re.compile(rf'{_FILLER}({_OPENING}|\{{[ \t]*\n\s*")')
_BETWEEN = re.compile(_FILLER)
_ARRAY_START = re.compile(_OPENING)
_ARRAY_END = re.compile(r"\](\s*\})?")
_DECODER = json.JSONDecoder(strict=False, parse_int=str)  # It only finds where a value ends.

# surrogateescape raises on damaged UTF-16. A lone surrogate in its place refuses only the row that holds it.
_MARK_DAMAGE = "cqnode.mark_damage"
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))


class _Window:
    """The text from a position on. Unless the file ends first, it holds more than the longest row."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.text, self.at, self.line = "", 0, 1
        self.move_to(0)

    def move_to(self, at: int) -> None:
        self.line += self.text.count("\n", self.at, at)
        self.at = at
        if len(self.text) - at <= MAX_ROW_LENGTH and (more := self._file.read(2 * MAX_ROW_LENGTH)):
            self.text, self.at = self.text[at:] + more, 0

    def skip(self, pattern: re.Pattern[str]) -> bool:
        found = pattern.match(self.text, self.at)
        if moves := found and found.end() > self.at:
            self.move_to(found.end())
        return bool(moves)

    def take_line(self) -> str:
        """Of a line that outruns the window, only the first part."""
        start = self.at
        line = self.text[start : self.text.find("\n", start) + 1 or len(self.text)]
        self.move_to(start + len(line))
        return line


def read_rows(file: io.BufferedReader) -> Iterator[Row]:
    encoding = json.detect_encoding(file.peek(4)[:4])
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape" if "8" in encoding else _MARK_DAMAGE)
    try:
        window = _Window(text)
        if not _holds_json(window.text):
            raise Invalid(
                "That is not JSON Lines, a JSON array, a bundle or one of cq's databases. "
                "Unpack a compressed file first, and give a backup to `cqnode restore`"
            )
        yield from _values(window) if _SPANS_LINES.match(window.text) else _lines(window)
    finally:
        if not file.closed:
            text.detach()  # Or it would close the caller's file.


def _holds_json(text: str) -> bool:
    """JSON may follow a title, but in a binary file a line starts with a bracket by chance."""
    return bool(_STARTS_AS_JSON.match(text) or ("\0" not in text and _LINE_OF_JSON.search(text)))


def _lines(window: _Window) -> Iterator[Row]:
    while True:
        place = f"line {window.line}"
        if not (line := window.take_line()):
            return
        if len(line) > MAX_ROW_LENGTH:
            while line and not line.endswith("\n"):
                line = window.take_line()
            yield Row(place, {}, _TOO_LONG)
        elif (text := line.strip(_BLANK).removesuffix(",")) and not text.startswith(_REMARKS):
            yield parse_row(place, text)


def _values(window: _Window) -> Iterator[Row]:
    """Objects, in arrays or not. Past a fault of syntax, there is no telling where the next one starts."""
    in_array, count = False, 0
    while True:
        if window.skip(_BETWEEN):
            continue
        if window.skip(_ARRAY_END if in_array else _ARRAY_START):
            in_array = not in_array
            continue
        count += 1
        place = f"item {count}, line {window.line}"
        if window.at == len(window.text):
            if in_array:
                yield Row(place, {}, "the array is not closed, so the file may be cut off")
            return
        try:
            _, end = _DECODER.raw_decode(window.text, window.at)
        except (json.JSONDecodeError, RecursionError) as error:
            yield Row(
                place, {}, f"{_syntax_fault(window, error)}. The rest was not read: fix the file itself"
            )
            return
        too_long = end - window.at > MAX_ROW_LENGTH
        yield Row(place, {}, _TOO_LONG) if too_long else parse_row(place, window.text[window.at : end])
        window.move_to(end)


def _syntax_fault(window: _Window, error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply"
    reached = len(window.text) if error.msg.startswith("Unterminated") else error.pos
    if reached - window.at > MAX_ROW_LENGTH:
        return _TOO_LONG
    line = window.line + window.text.count("\n", window.at, error.pos)
    return f"it is not valid JSON: {error.msg.removesuffix(' at')} at line {line}"
