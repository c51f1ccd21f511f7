"""cq's local.db, as its SDKs write it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import cq
import pytest

from support.commands import cqnode
from support.cq_server import unit_id
from support.engines import OnPostgres
from support.lessons import lesson

DASHED = "ku_0a1b2c3d-0000-4000-8000-00000000000"
PLAIN = DASHED.replace("-", "")


@pytest.fixture
def store(tmp_path, monkeypatch):
    for name in ("CQ_ADDR", "CQ_LOCAL_DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)
    path = tmp_path / "a folder #1?" / "local.db"
    cq.Client(local_db_path=path).close()
    return path


def insert(store, *units):
    with closing(sqlite3.connect(store)) as database, database:
        rows = [(unit["id"], json.dumps(unit)) for unit in units]
        database.executemany("INSERT INTO knowledge_units VALUES (?, ?)", rows)


def to_the_millisecond(unit):
    def cut(holder, *names):
        times = {name: getattr(holder, name) for name in names}
        cut = {name: at.replace(microsecond=at.microsecond // 1000 * 1000) for name, at in times.items()}
        return holder.model_copy(update=cut)

    evidence = cut(unit.evidence, "first_observed", "last_confirmed")
    return unit.model_copy(update={"evidence": evidence, "flags": [cut(f, "timestamp") for f in unit.flags]})


async def test_the_sdks_units_come_whole_and_stay_local(site, store, run, exported):
    with cq.Client(local_db_path=store) as client:
        first = client.propose("Pools", "Naïve", "Wait", ["db"], languages=["Go"], created_by="an-agent")
        second = client.propose("Locks", "They wait", "Retry", ["db"], pattern="p", created_by="an-agent")
        written = [client.confirm(first.id), client.flag(second.id, cq.FlagReason.STALE)]
    before = {path: path.read_bytes() for path in store.parent.iterdir()}

    assert (await run(site, "import", store, "--publish", "--json")).json["units"] == {"local": 2}

    read = [cq.KnowledgeUnit.model_validate(unit) for unit in await exported(site, "--local")]
    assert read == [to_the_millisecond(unit) for unit in written]
    assert await site.agent.found("db") == [] and await exported(site) == []
    assert {path: path.read_bytes() for path in store.parent.iterdir()} == before


async def test_a_store_that_is_in_use_gives_what_is_still_in_its_log(tmp_path, store):
    with cq.Client(local_db_path=store) as client:
        client.propose("Only in the log", "Detail", "Action", ["db"])
        assert b"Only in the log" not in store.read_bytes()
        assert (await cqnode(tmp_path / "home", "import", store, "--json")).json["imported"] == 1
        assert (
            "by its path"
            in (await cqnode(tmp_path / "home", "import", "-", stdin=store.read_bytes(), code=1)).err
        )


async def test_gos_rows_and_those_from_before_version_1(store, run, exported):
    go = lesson(
        id=unit_id(),
        context={"languages": None, "frameworks": None, "pattern": ""},
        evidence={
            "confidence": 0.7999999999999999,
            "first_observed": "2026-03-01T12:00:00.123456789+05:30",
            "last_confirmed": "0001-01-01T00:00:00Z",
        },
        flags=None,
        superseded_by="",
    )
    flag = {
        "reason": "FLAG_REASON_DUPLICATE",
        "duplicate_of": f"{DASHED}2",
        "timestamp": "2026-03-02 08:00:00",
    }
    oldest = {"id": f"{DASHED}1", "domain": "Redis", "insight": lesson()["insight"], "tier": "TIER_LOCAL"}
    older = {"id": f"{DASHED}2", "domain": ["a", "b"], "insight": lesson()["insight"], "tier": "global"}
    insert(store, go, oldest | {"flags": [flag], "superseded_by": f"{DASHED}2"}, older)

    assert (await run("home", "import", store, "--json")).json["units"] == {"local": 3}

    go, oldest, older = await exported("home", "--local")
    at = "2026-03-01T06:30:00.123Z"
    assert go["evidence"] == {
        "confidence": 0.8,
        "confirmations": 1,
        "first_observed": at,
        "last_confirmed": at,
    }
    assert (oldest["id"], oldest["domains"], oldest["superseded_by"]) == (f"{PLAIN}1", ["redis"], f"{PLAIN}2")
    assert oldest["flags"] == [
        {"reason": "duplicate", "duplicate_of": f"{PLAIN}2", "timestamp": "2026-03-02T08:00:00.000Z"}
    ]
    assert (older["id"], older["domains"]) == (f"{PLAIN}2", ["a", "b"])


async def test_a_refused_row_is_still_local_once_it_is_fixed(store, run):
    insert(store, lesson("x" * 501, id=unit_id()))
    await run("home", "import", store, "--publish", code=1)
    result = await run("home", "import", "local.rejects.jsonl", "--publish", "--shorten", "--json")
    assert result.json["units"] == {"local": 1}


async def test_a_node_on_postgresql_refuses_local_units_row_by_row(tmp_path, postgres, run):
    OnPostgres(postgres).settle(tmp_path / "home")
    Path("units.json").write_text(json.dumps([lesson(tier="local"), lesson()]))
    result = await run("home", "import", "units.json", "--json", code=1)
    assert "PostgreSQL holds no local units" in result.err and result.json["units"] == {"pending": 1}


async def test_a_database_that_cannot_be_read_is_named(store, run):
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE songs (title TEXT)")
    Path("cut.db").write_bytes(store.read_bytes()[:5000])

    assert "no table of cq's knowledge units" in (await run("home", "import", "other.db", code=1)).err
    assert "Cannot read" in (await run("home", "import", "cut.db", code=1)).err
    assert "No such file" in (await run("home", "import", "missing.db", code=1)).err
    assert not Path("missing.db").exists()
