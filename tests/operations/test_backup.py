"""Making a backup, and restoring it where nothing is."""

import os
import random
import stat
from itertools import pairwise
from pathlib import Path
from zipfile import ZipFile

import pytest

from cqnode.node.backup.archive import small_files
from cqnode.node.backup.restoring import restore
from cqnode.node.home import Home
from cqnode.node.settings import Settings
from cqnode.schema.errors import Invalid
from support.backups import back_up, restore_into
from support.commands import cqnode
from support.engines import OnPostgres, OnSqlite
from support.lessons import lesson
from support.load import Load, proposing
from support.postgres import PASSWORD
from support.waiting import eventually


@pytest.mark.both_engines
async def test_a_backup_of_a_busy_node_restores_as_the_same_node(site, start_site, engine, tmp_path):
    partner = await start_site("globex")
    await partner.join(site)
    unit_id = await site.published(lesson("Vacuum after a bulk delete"))
    await site.agent.confirm(unit_id)
    file, org, unit = tmp_path / "acme.zip", site.org, await site.agent.unit(unit_id)
    async with Load(proposing(site.agent), each=1) as load:
        await load.gains(10)
        before = set(load.acknowledged)
        saved = await cqnode(site.home, "backup", file)
    assert "Saved and verified" in saved.out and "keys" in saved.err
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    await site.stop()

    site.home = tmp_path / "new" / "machine"
    site.settings |= engine.settle(site.home)
    assert "Restored acme" in (await cqnode(site.home, "restore", file)).out
    await site.start()
    assert (site.org, await site.agent.unit(unit_id)) == (org, unit)
    assert await site.agent.found(q="vacuum") == [unit_id]
    assert before <= set(engine.sql(site.home, "SELECT id FROM units").split())
    assert not any(path.stat().st_mode & 0o077 for path in (site.home, *Home(site.home).keys.iterdir()))
    await eventually(partner.agent.unit, await site.published())


async def test_a_node_moves_to_postgresql_and_back_with_every_table(start_site, postgres, tmp_path):
    sqlite, shared = OnSqlite(), OnPostgres(postgres)
    site = await start_site("acme", on=sqlite)
    unit_id = await site.published(lesson("Größe zählt 🙂", extensions={"acme:n": 2**53}))
    await site.agent.flag(unit_id, detail="Seen otherwise")
    await site.admin.decide(await site.approved(), "retract")
    await site.agent.propose()
    await site.stop()
    homes = [site.home, tmp_path / "shared", tmp_path / "back"]
    shared.settle(homes[1])
    for source, target in pairwise(homes):
        await restore_into(target, file := await back_up(source))

    assert PASSWORD.encode() not in ZipFile(file).read("config.toml")
    tables = sqlite.sql(site.home, "SELECT name FROM sqlite_master WHERE type = 'table'").split()
    assert {"units", "records", "ballots"} < set(tables)
    for table in set(tables) - {"history", "topics"}:  # A restore is an event.
        rows = f"SELECT * FROM {table} ORDER BY 1"
        assert sqlite.sql(homes[2], rows) == sqlite.sql(site.home, rows), table


async def test_local_units_are_in_a_backup_and_never_in_postgresql(start_site, postgres, tmp_path):
    site, shared = await start_site("acme", on=OnSqlite()), OnPostgres(postgres)
    text = "--summary", "My own quirk", "--detail", "Only here", "--action", "Mind it", "--domain", "quirks"
    local_id = (await site.cli("propose", *text, "--tier", "local", "--json")).json["id"]
    await site.cli("flag", local_id, "--reason", "stale", "--detail", "A private doubt")
    unit_id = await site.approved()
    file = tmp_path / "acme.zip"
    assert "1 local unit" in (await site.cli("backup", file)).err
    await site.stop()

    site.settings |= shared.settle(site.home)
    assert "To move it" in (await cqnode(site.home, "user", "list", code=1)).err
    warnings = (await cqnode(site.home, "restore", file, "--overwrite")).err
    assert "1 local unit(s) were left out" in warnings and "cqnode.db is no longer used" in warnings
    await site.start()
    assert await site.agent.found("testing", "quirks") == [unit_id]
    assert "never leaves" in (await site.cli("propose", *text, "--tier", "local", code=1)).err
    dump = postgres.dump(shared.url(site.home))
    assert unit_id in dump and "It was seen more than once" in dump
    assert not [trace for trace in (local_id, "quirk", "private doubt") if trace in dump]


async def test_a_damaged_or_cut_off_backup_changes_nothing(site, engine, tmp_path):
    unit_id = await site.approved()
    await site.stop()
    file = await back_up(site.home)
    whole, before = file.read_bytes(), engine.contents(site.home)
    database = ZipFile(file).getinfo("cqnode.db")
    places = random.Random(1).sample(range(100, database.compress_size - 100), 10)
    flipped = [bytearray(whole) for _ in places]
    for copy, place in zip(flipped, places, strict=True):
        copy[database.header_offset + place] ^= 0xFF

    for damaged in (b"", b"SQLite format 3\0", whole[:-1], whole[: len(whole) // 2], whole[50:], *flipped):
        file.write_bytes(damaged)
        for home in (site.home, tmp_path / "new"):
            with pytest.raises(Invalid, match="damaged, cut off, or not a backup"):
                await restore(Home(home), Settings(**site.settings), file, overwrite=True)
    assert engine.contents(site.home) == before
    assert not (tmp_path / "new").exists() and not list(tmp_path.rglob(".cqnode-*"))
    await site.start()
    assert await site.agent.unit(unit_id)


async def test_a_backup_replaces_only_an_earlier_backup_and_needs_a_node(site, tmp_path):
    file = await back_up(site.home)
    earlier = file.read_bytes()
    await site.approved()
    assert (await back_up(site.home)).read_bytes() != earlier

    assert "is not a backup" in (await site.cli("backup", Home(site.home).root_key, code=1)).err
    assert "nothing to back up" in (await cqnode(tmp_path / "typo", "backup", file, code=1)).err
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize("mode", [0o000, 0o444], ids=["not listed", "not entered"])
def test_keys_that_cannot_be_read_are_not_silently_left_out(tmp_path, monkeypatch, mode):
    monkeypatch.chdir(tmp_path)
    home, user = Home(Path()), os.geteuid()
    home.prepare()
    home.root_key.touch()
    home.path.chmod(0o755)
    home.keys.chmod(mode)
    os.seteuid(user or 65534)  # No mode keeps root out.
    try:
        with pytest.raises(PermissionError, match="keys"):
            small_files(home)
    finally:
        os.seteuid(user)
        home.keys.chmod(0o700)
