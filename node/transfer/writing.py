"""Writing a file that holds private text."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from cqnode.node.files import replacing


def private_file(path: Path) -> AbstractContextManager[BinaryIO]:
    """Whole or not at all, and for its owner alone. A pipe or a device is written to, never replaced."""
    path.parent.stat()  # So that a missing folder is named, and not the draft that was to go in it.
    return path.open("wb") if path.exists() and not path.is_file() else replacing(path.resolve())
