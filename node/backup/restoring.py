"""Restoring a backup into a home folder and its database, which need not be the engine it came from.

The backup is unpacked into a home of its own and made ready there. The real database changes last, in one
transaction, and then the files. Running it again finishes a restore that was cut short.
"""

import shutil
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypedDict

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.backup import archive
from cqnode.node.backup.carrying import Kept, carry_over
from cqnode.node.backup.installing import install_files
from cqnode.node.home import Home
from cqnode.node.identity import Identity
from cqnode.node.knowledge.ledger import Ledger
from cqnode.node.node import Node
from cqnode.node.sealing import Sealer
from cqnode.node.settings import Settings
from cqnode.node.store.connection import Connection, Use
from cqnode.node.store.copying import check_tables, load_tables
from cqnode.node.store.engines import database_at
from cqnode.node.store.sequence import Changes, read_positions
from cqnode.node.store.sqlite.database import Sqlite
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict, Unavailable
from cqnode.schema.times import rfc3339


class Occupied(Conflict):
    """A person must agree before a home is overwritten."""


class Restored(TypedDict):
    name: str
    made_at: str
    units: int
    local_units_left_out: int
    kept: Kept | None  # Of the same organisation's node that was there.
    replaced_files_are_in: str | None
    unused_database: str | None


class _Occupant(NamedTuple):
    tables: Tables
    identity: Identity


async def restore(home: Home, settings: Settings, path: Path, overwrite: bool) -> Restored:
    beside = next(folder for folder in (home.path, *home.path.parents) if folder.exists())
    async with AsyncExitStack() as stack:
        staged = Home(Path(stack.enter_context(TemporaryDirectory(dir=beside, prefix=".cqnode-"))))
        made_at = archive.unpack(path, staged).made_at
        await check_tables(staged.database)
        if settings.database_url and staged.connection.exists():
            raise Conflict(f"{path} is a laptop's backup, and a laptop cannot use PostgreSQL")
        for own in (home.config, home.database_secret):
            if own.exists():
                shutil.copyfile(own, staged.path / own.relative_to(home.path))
        node = await stack.enter_async_context(
            Node.open(staged, settings.model_copy(update={"database_url": None}))
        )
        target, occupant = await _take_over(stack, home, settings, overwrite)
        is_ours = occupant is not None and occupant.identity.trust.us == node.identity.trust.us

        async def make_ready(ledger: Ledger) -> tuple[Kept | None, int]:
            kept = None
            if occupant and is_ours:
                await _keep_later_key(ledger, home, settings, occupant.identity)
                kept = await carry_over(ledger, occupant.tables, occupant.identity.trust, made_at)
            ledger.note(OPERATOR.name, "restored the backup of", rfc3339(made_at))
            await ledger.flush()
            await ledger.tables.invites.clear()  # There is no telling which have been used since.
            facts = (await ledger.tables.facts.get())._replace(sealed_key="")
            if target.is_shared and facts.key:
                facts = Sealer(staged, settings).sealed(facts)
            await ledger.tables.facts.put(facts)
            return kept, await ledger.tables.units.forget_local() if target.is_shared else 0

        kept, left_out = await node.change(make_ready)
        await load_tables(staged.database, target)
        set_aside = install_files(staged, home, node.identity.facts)
        return Restored(
            name=node.identity.name,
            made_at=rfc3339(made_at),
            units=await node.store.read.units.count_shared(),
            local_units_left_out=left_out,
            kept=kept,
            replaced_files_are_in=str(set_aside) if set_aside else None,
            unused_database=str(home.database) if target.is_shared and home.database.exists() else None,
        )


async def _take_over(
    stack: AsyncExitStack, home: Home, settings: Settings, overwrite: bool
) -> tuple[Connection, _Occupant | None]:
    """The database to restore into, and the node that is there now, with every other process kept out."""
    own: Connection | None = None
    occupant = None
    try:
        if home.database.exists():
            own = await stack.enter_async_context(Sqlite(home.database).connect(Use.SOLE))
            occupant = await _occupant_of(home, own)
    except Unavailable as error:
        raise Conflict(
            f"{error}. Its later retractions and revocations cannot be kept. To restore without them, "
            f"move {home.database.name} and its -wal and -shm files out of {home.path}"
        ) from None
    database = database_at(settings.database_url, home.database)
    if settings.database_url:
        own = await stack.enter_async_context(database.connect(Use.SOLE))
        occupant = await _occupant_of(home, own) or occupant
    if not overwrite and (occupant or home.root_key.exists() or home.node_keys() or home.connection.exists()):
        named = f"the node {occupant.identity.name}" if occupant and occupant.identity.name else "data"
        raise Occupied(f"{home.path} already has {named}")
    home.prepare()
    if own is None:
        home.prepare_database()
        own = await stack.enter_async_context(database.connect(Use.SOLE))
    await own.migrate()
    return own, occupant


async def _occupant_of(home: Home, connection: Connection) -> _Occupant | None:
    if not await connection.version() or not await read_positions(connection):
        return None
    await connection.migrate()
    tables = Tables(connection, Changes({}))
    return _Occupant(tables, await Identity.read(home, tables))


async def _keep_later_key(ledger: Ledger, home: Home, settings: Settings, later: Identity) -> None:
    """A rotation since the backup destroyed the backup's key, and it stays destroyed."""
    facts, key = ledger.identity.facts, later.facts.key
    if not key or later.facts.node != facts.node or (facts.organisation, key) in ledger.trust.certificates:
        return
    if later.facts.sealed_key and not home.node_key(key).exists():
        Sealer(home, settings).unseal(later)
    if home.node_key(key).exists():
        shutil.copyfile(home.node_key(key), ledger.home.node_key(key))
        await ledger.tables.facts.put(facts._replace(key=key))
