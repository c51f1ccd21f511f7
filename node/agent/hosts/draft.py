"""Changes to a person's files, held in memory until all of them are known to be possible.

Editors see text with LF line ends and no byte-order mark. Each file gets its own back when it is saved.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from cqnode.node.files import write_atomically
from cqnode.schema.errors import Conflict, Forbidden, Invalid

_BOM = "\ufeff"


class Mark(StrEnum):
    MADE = "+"
    CHANGED = "~"
    SAME = "="
    REMOVED = "-"
    SKIPPED = "!"


@dataclass(frozen=True)
class Change:
    mark: Mark
    path: Path
    reason: str = ""


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Blame this file for what a decoder, parser or editor cannot make sense of."""
    try:
        yield
    except UnicodeError as error:
        raise Invalid(f"{path} is not UTF-8. Save it as UTF-8, then run this again.") from error
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path} cannot be edited: {error}. Correct it, then run this again.") from error


class Draft:
    def __init__(self) -> None:
        # Both are keyed by the file that symlinks lead to. None stands for no file.
        self._on_disk: dict[Path, bytes | None] = {}
        self._pending: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> str:
        """The file as this draft would leave it. A missing file is empty."""
        text = self._raw_text(path).removeprefix(_BOM)
        return text.replace("\r\n", "\n") if _is_crlf(text) else text

    def write(self, path: Path, text: str) -> Change:
        if text == self.read(path):
            return Change(Mark.SAME, path)
        target, old = path.resolve(), self._raw_text(path)
        if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
            raise Forbidden(f"{path} is read-only. Make it writable, then run this again.")
        mark = Mark.MADE if self._content(path) is None else Mark.CHANGED
        bom = _BOM if old.startswith(_BOM) else ""
        self._pending[target] = (bom + (text.replace("\n", "\r\n") if _is_crlf(old) else text)).encode()
        return Change(mark, path)

    def delete(self, path: Path) -> Change:
        """A symlink is the person's own, so the file behind one is only emptied."""
        if path.is_symlink():
            return self.write(path, "")
        if self._content(path) is None:
            return Change(Mark.SAME, path)
        self._pending[path.resolve()] = None
        return Change(Mark.REMOVED, path)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        before = dict(self._pending)
        try:
            yield
        except Exception:
            self._pending = before
            raise

    def save(self) -> None:
        pending, on_disk = self._pending, self._on_disk
        self._pending, self._on_disk = {}, {}
        for target in pending:
            if _read_bytes(target) != on_disk[target]:
                raise Conflict(f"Another program has just changed {target}. Run this again.")
        for target, content in pending.items():
            if content is None:
                target.unlink(missing_ok=True)
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(target, content)

    def _content(self, path: Path) -> bytes | None:
        target = path.resolve()
        if target not in self._on_disk:
            self._on_disk[target] = _read_bytes(target)
        return self._pending.get(target, self._on_disk[target])

    def _raw_text(self, path: Path) -> str:
        with parsing(path):
            return (self._content(path) or b"").decode()


def _read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _is_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")
