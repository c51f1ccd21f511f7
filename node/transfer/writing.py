"""Writing a file that holds private text."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def writing_secret(path: Path) -> Iterator[BinaryIO]:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def private_file(path: Path) -> AbstractContextManager[BinaryIO]:
    """Whole or not at all, and for its owner alone. A pipe or a device is written to, never replaced."""
    return path.open("wb") if path.exists() and not path.is_file() else writing_secret(path.resolve())
