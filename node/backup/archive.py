"""The backup file: a zip of a home folder whose database is SQLite, with a manifest of what is in it."""

import shutil
import stat
import zlib
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Annotated, Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import Field

from cqnode.node.home import Home
from cqnode.schema.errors import Invalid
from cqnode.schema.fields import Model

_MANIFEST = "cqnode-backup.json"
_DATABASE = "cqnode.db"
_MAX_MANIFEST_BYTES = 1024 * 1024
# zipfile raises each of these for some damage to a header.
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


class Manifest(Model):
    """zip checks each member, and this that none has gone missing."""

    format: Literal[1] = 1
    made_at: int
    files: list[Annotated[str, Field(pattern=r"^(config\.toml|connection\.json|keys/\w[^/\\:]*)$")]]


def small_files(home: Home) -> dict[str, bytes]:
    """All that a backup holds beside the database, by its path in the home folder.

    `glob` and `is_file` would pass over keys that we may not read, as if there were none.
    """
    paths, files = [home.config, home.connection], {}
    with suppress(FileNotFoundError):
        paths += [path for path in home.keys.iterdir() if fnmatch(path.name, "[0-9A-Za-z]*")]
    for path in paths:
        with suppress(FileNotFoundError):
            if stat.S_ISREG(path.stat().st_mode):
                files[path.relative_to(home.path).as_posix()] = path.read_bytes()
    return files


def pack(stream: IO[bytes], made_at: int, database: Path, files: Mapping[str, bytes]) -> None:
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, Manifest(made_at=made_at, files=list(files)).model_dump_json())
        for name, content in files.items():
            archive.writestr(name, content)
        archive.write(database, _DATABASE)


def is_backup(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def verify(stream: IO[bytes], name: object) -> Manifest:
    try:
        with ZipFile(stream) as archive:
            with archive.open(_MANIFEST) as member:
                manifest = Manifest.model_validate_json(member.read(_MAX_MANIFEST_BYTES))
            if {_DATABASE, *manifest.files} <= set(archive.namelist()) and archive.testzip() is None:
                return manifest
    except _DAMAGE:
        pass
    raise Invalid(f"{name} is damaged, cut off, or not a backup that this cqnode reads. Nothing was changed")


def unpack(path: Path, home: Home) -> Manifest:
    """Into an empty folder, once the whole file has been checked."""
    with path.open("rb") as stream:
        manifest = verify(stream, path)
        home.prepare()
        with ZipFile(stream) as archive:
            for name in [_DATABASE, *manifest.files]:
                with archive.open(name) as member, (home.path / name).open("wb") as file:
                    shutil.copyfileobj(member, file)
    return manifest
