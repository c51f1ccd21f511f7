"""Making a backup, whether or not the node is running."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

import tomlkit

from cqnode.node.backup import archive
from cqnode.node.files import replacing
from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.settings import Settings
from cqnode.node.store.copying import save_tables
from cqnode.node.store.engines import database_at
from cqnode.node.store.sqlite.database import Sqlite
from cqnode.node.store.store import Store
from cqnode.schema.errors import Conflict, NotFound
from cqnode.schema.times import now_ms, rfc3339


class Backup(TypedDict):
    file: str
    bytes: int
    made_at: str
    units: int
    local_units: int
    files: list[str]


async def back_up(home: Home, settings: Settings, path: Path) -> Backup:
    """An earlier backup at `path` is replaced only by one that has been read back and found whole."""
    nothing = NotFound(f"{home.path} has nothing to back up. Choose the node's folder with --home")
    if settings.database_url is None and not home.database.exists() and not home.node_keys():
        raise nothing
    if not path.parent.is_dir():
        raise NotFound(f"There is no folder {path.parent} to put the backup in")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or archive.is_backup(path))):
        raise Conflict(f"{path} exists and is not a backup. Choose another name")

    async with Node.open(home, settings) as node:
        if not node.store.positions:
            raise nothing
        with TemporaryDirectory(dir=path.parent, prefix=".cqnode-") as folder:
            snapshot, made_at = Home(Path(folder)).database, now_ms()
            # Before and after, so that a rotation meanwhile cannot leave the snapshot without its key.
            files = archive.small_files(home)
            await save_tables(database_at(settings.database_url, home.database), snapshot)
            await node.store.catch_up()
            files |= archive.small_files(home)
            if home.config.name in files:
                files[home.config.name] = _without_database(files[home.config.name])
            async with Store.open(Sqlite(snapshot)) as saved:
                units = await saved.read.units.count_shared()
                local_units = await saved.read.units.count_local()
            with replacing(path) as stream:
                archive.pack(stream, made_at, snapshot, files)
                archive.verify(stream, "What was written")
    return Backup(
        file=str(path),
        bytes=path.stat().st_size,
        made_at=rfc3339(made_at),
        units=units,
        local_units=local_units,
        files=sorted(files),
    )


def _without_database(config: bytes) -> bytes:
    """A restored copy must not find its way to the live database."""
    document = tomlkit.parse(config.decode("utf-8-sig"))
    for name in ("database_url", "database_secret"):
        document.pop(name, None)
    return document.as_string().encode()
