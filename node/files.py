"""Replacing a file so that readers, and a crash, find the old content or the new and nothing between."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, keep_mode: bool = False) -> Iterator[BinaryIO]:
    """Yields the new file, which is readable by its owner alone unless it keeps an old one's mode."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".cqnode-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "w+b") as stream:
            yield stream
            stream.flush()
            os.fsync(descriptor)
        if keep_mode and path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def write_atomically(path: Path, content: bytes, keep_mode: bool = True) -> None:
    with replacing(path, keep_mode) as stream:
        stream.write(content)


def write_secret(path: Path, content: bytes) -> None:
    write_atomically(path, content, keep_mode=False)
