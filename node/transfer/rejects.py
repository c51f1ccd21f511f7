"""The rejects file: JSON Lines of the rows that were refused, to be fixed and imported again."""

import itertools
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from cqnode.node.transfer.rows import Row
from cqnode.node.transfer.writing import private_file


def unused_path(source_name: str) -> Path:
    """In the working folder. An earlier rejects file may hold somebody's corrections."""
    stem = source_name.lstrip(".").partition(".")[0][:50]
    paths = (Path(f"{stem}{f'.{n}' if n > 1 else ''}.rejects.jsonl") for n in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


class Rejects(ExitStack):
    """No file is made until a row is refused. Failing to make it does not stop the import."""

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.path = path
        self.count = 0
        self.failure = ""
        self._file: BinaryIO | None = None

    def add(self, row: Row, cause: str) -> None:
        if self.path is None or self.failure or not row.document:
            return
        try:
            self._file = self._file or self.enter_context(private_file(self.path))
        except OSError as error:
            self.failure = f"Cannot write {self.path}: {error.strerror}. Name another file with --rejects"
            return
        notes = {"_error": cause, "_place": row.place}
        line = json.dumps(notes | row.document | notes, ensure_ascii=False, default=str)
        self._file.write(line.encode(errors="backslashreplace") + b"\n")  # As JSON escapes a lone surrogate.
        self.count += 1
