"""Reading JSON Lines, a line at a time, in bounded memory."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from pydantic import ValidationError

from cqnode.node.transfer.entries import Entry
from cqnode.schema.errors import Invalid, explain

MAX_LINE_BYTES = 1024 * 1024


def read_entries(file: BinaryIO) -> Iterator[tuple[str, Entry | Invalid]]:
    """Each entry, or what is wrong with it, beside its place in the file."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            while line and not line.endswith(b"\n"):
                line = file.readline(MAX_LINE_BYTES)
            yield f"line {number}", Invalid(f"it is longer than {MAX_LINE_BYTES} bytes")
        elif text := line.removeprefix(codecs.BOM_UTF8).strip():
            yield f"line {number}", _entry(text)


def _entry(text: bytes) -> Entry | Invalid:
    try:
        return Entry.model_validate_json(text)
    except ValidationError as error:
        return Invalid(explain(error))
    except Invalid as error:
        return error
