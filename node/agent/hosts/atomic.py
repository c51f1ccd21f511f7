"""Replacing a file so that readers, and a crash, find the old content or the new and nothing between."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Keep an existing file's mode. A new file is readable by its owner alone."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".cqnode-")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
