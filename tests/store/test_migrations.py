"""Starting on a database that is older, or newer, than the program."""

import asyncio
import shutil

import pytest

from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.store import connection
from cqnode.schema.errors import Conflict, Unavailable

pytestmark = pytest.mark.both_engines

ADDS_A_TABLE = (
    "CREATE TABLE extras (id INTEGER PRIMARY KEY, body BLOB);\nINSERT INTO extras VALUES (7, NULL);\n"
)


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """The program's migrations, in a folder that a test can add to."""
    folder = shutil.copytree(connection.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(connection, "MIGRATIONS", folder)
    return folder


async def test_a_new_migration_runs_once_and_keeps_the_data(site, engine, scripts):
    unit_id = await site.approved()
    await site.stop()
    (scripts / "9000_extras.sql").write_text(ADDS_A_TABLE)
    for _ in range(2):
        await site.start()
        assert await site.agent.unit(unit_id)
        await site.stop()
    assert engine.sql(site.home, "SELECT id FROM extras") == "7"


async def test_a_migration_that_fails_leaves_the_old_database_whole(site, engine, scripts):
    unit_id = await site.approved()
    await site.stop()
    (scripts / "9000_extras.sql").write_text(ADDS_A_TABLE)
    (scripts / "9001_broken.sql").write_text("DELETE FROM units;\nDROP TABLE texts;\nDROP TABLE missing;\n")
    with pytest.raises(Unavailable, match=r"missing.*Nothing was changed"):
        await site.start()

    (scripts / "9001_broken.sql").unlink()
    await site.start()
    assert await site.agent.unit(unit_id)
    assert engine.sql(site.home, "SELECT id FROM extras") == "7"


async def test_a_newer_database_is_refused_untouched(site, engine, scripts):
    await site.stop()
    (scripts / "9000_extras.sql").write_text(ADDS_A_TABLE)
    async with Node.open(Home(site.home)):
        pass
    (scripts / "9000_extras.sql").unlink()

    before = engine.contents(site.home)
    with pytest.raises(Conflict, match="Upgrade cqnode"):
        await site.start()
    assert engine.contents(site.home) == before


async def test_processes_that_start_at_once_on_an_empty_database_all_open_it(engine, tmp_path):
    engine.settle(tmp_path)

    async def count_users():
        async with Node.open(Home(tmp_path)) as node:
            return len(await node.store.read.users.all())

    assert await asyncio.gather(*(count_users() for _ in range(4))) == [0] * 4
