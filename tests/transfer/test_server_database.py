"""Moving a cq server in: its units with their reviews, its users and their keys."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.cq_server import PEPPER, REVIEWED_AT, unit_id
from support.lessons import lesson
from support.postgres import PASSWORD

FILE = Path("cq.db")
WITH_PEPPER = {"CQ_API_KEY_PEPPER": PEPPER}


async def log_in(site, username, password):
    return await site.anonymous.post("/auth/login", {"username": username, "password": password})


async def works(site, token):
    return (await site.anonymous.using(token).get("/knowledge", domains="testing")).status == 200


@pytest.mark.both_engines
@pytest.mark.parametrize("source", ["sqlite", "postgres"])
async def test_a_team_moves_in_and_carries_on(site, old, run, request, source):
    approved = old.unit(evidence={"confidence": 0.7, "confirmations": 3})
    once_global, pending, rejected = old.unit(tier="global"), old.unit("pending"), old.unit("rejected")
    old.user("moderator", "demo")
    token = old.key("moderator")
    if source == "postgres":
        postgres = request.getfixturevalue("postgres")
        postgres.sql(url := postgres.new_database(), old.script())
        given = url.replace("postgresql:", "postgresql+psycopg:")
    else:
        given = f"sqlite:///{old.write(FILE)}"

    result = await run(site, "import", given, env=WITH_PEPPER)

    assert result.err == "" and "Users: 1 imported.\nAPI keys: 1 imported." in result.out
    agent = site.anonymous.using(token)
    assert await agent.found("testing") == [approved, once_global]
    assert await site.anonymous.found("testing") == []
    evidence = (await agent.confirm(approved))["evidence"]
    assert (evidence["confidence"], evidence["confirmations"]) == (0.8, 4)
    assert evidence["first_observed"] == "2026-02-01T09:00:00.250Z"

    reviewer = site.anonymous.using((await log_in(site, "moderator", "demo")).json["token"])
    for decided, status in ((approved, "approved"), (rejected, "rejected")):
        item = await reviewer.ok("GET", f"/review/{decided}")
        assert (item["status"], item["reviewed_by"]) == (status, "moderator")
        assert item["reviewed_at"] == "2026-02-03T10:30:00.000Z"
        assert item["knowledge_unit"]["created_by"] == "author"
    await reviewer.decide(pending, "approve")
    [key] = (await reviewer.ok("GET", "/users/me/api-keys"))["data"]
    assert (key["name"], key["labels"], key["ttl"]) == ("laptop", ["ci"], "90d")
    assert (await reviewer.ok("GET", "/users/me"))["created_at"] == "2026-01-05T08:00:00.000Z"


async def test_passwords_are_checked_as_the_server_checked_them(site, old, run):
    decomposed, long = "cafe\u0301", "é" * 50
    old.user("accented", decomposed)
    old.user("long", long)
    old.user("locked", None)

    assert "user locked: has no usable password" in (await run(site, "import", old.write(FILE))).err

    for name, password in (("accented", decomposed), ("long", long)):
        assert (await log_in(site, name, password)).status == 200
    for name, password in (("accented", "cafe"), ("accented", "a\0b"), ("long", "e" * 100), ("locked", "!")):
        assert (await log_in(site, name, password)).status == 401


async def test_keys_work_once_the_right_pepper_is_given(site, old, run):
    old.user("owner")
    token = old.key("owner")
    ended = [old.key("owner", expires_at=REVIEWED_AT), old.key("owner", revoked_at=REVIEWED_AT)]
    old.write(FILE)

    assert "CQ_API_KEY_PEPPER" in (await run(site, "import", FILE)).err
    await run(site, "import", FILE, env={"CQ_API_KEY_PEPPER": "a mistake"})
    assert not await works(site, token)

    await run(site, "import", FILE, env=WITH_PEPPER)
    assert await works(site, token)
    forged = token[:-1] + ("a" if token[-1] != "a" else "b")
    assert [await works(site, other) for other in (*ended, forged)] == [False] * 3
    holders = [
        path for path in site.home.rglob("*") if path.is_file() and PEPPER.encode() in path.read_bytes()
    ]
    assert [(path.parent.name, path.stat().st_mode & 0o777) for path in holders] == [("keys", 0o600)]


async def test_a_server_takes_the_pepper_from_its_environment(site, old, run, monkeypatch):
    old.user("owner")
    token = old.key("owner")
    await run(site, "import", old.write(FILE))
    monkeypatch.setenv("CQ_API_KEY_PEPPER", PEPPER)
    assert await works(site, token)


async def test_a_second_import_catches_up_and_undoes_nothing(site, old, run):
    for name in ("stays", "leaves"):
        old.user(name)
    revoked_there, revoked_here, orphaned = old.key("stays"), old.key("stays"), old.key("leaves")
    approved_there, rejected_here = old.unit("pending"), old.unit("pending")
    await run(site, "import", old.write(FILE), env=WITH_PEPPER)
    assert await works(site, revoked_there)

    await run(site, "user", "remove", "leaves")
    await run(site, "key", "revoke", revoked_here.split(".")[2])
    await site.admin.decide(rejected_here, "reject")
    old.statements += [
        "UPDATE knowledge_units SET status = 'approved'",
        f"UPDATE api_keys SET revoked_at = '{REVIEWED_AT}' WHERE id = '{revoked_there.split('.')[2]}'",
    ]
    newer, ended = old.unit(), [revoked_there, revoked_here, orphaned, old.key("leaves")]
    await run(site, "import", old.write(FILE))

    assert set(await site.agent.found("testing")) == {approved_there, newer}
    assert [await works(site, token) for token in ended] == [False] * 4
    assert (await log_in(site, "leaves", "short")).status == 401


async def test_names_that_are_taken_or_not_allowed(site, old, run):
    for name in ("admin", "twin", "Twin", "two words"):
        old.user(name)
    twins = old.key("Twin")

    result = await run(site, "import", old.write(FILE), "--json", env=WITH_PEPPER, code=1)

    assert result.json["users"] == {"imported": 1, "already_present": 1, "retracted": 0, "failed": 2}
    assert "user Twin: There is already a user named twin" in result.err
    assert "Its user was not imported" in result.err and not await works(site, twins)
    assert (await log_in(site, "admin", "short")).status == 401


async def test_refused_users_and_keys_are_fixed_in_the_rejects_file(site, old, run):
    old.user("two words", "demo")
    old.user("fine")
    orphaned, damaged = old.key("two words"), old.key("fine")
    with closing(sqlite3.connect(old.write(FILE))) as database, database:
        database.execute("UPDATE api_keys SET expires_at = 'soon' WHERE id = ?", [damaged.split(".")[2]])

    result = await run(site, "import", FILE, env=WITH_PEPPER, code=1)
    assert f"cqnode import cq.rejects.jsonl --keep-approvals --accounts --home {site.home}" in result.err
    rejects = Path("cq.rejects.jsonl")
    rejects.write_text(rejects.read_text().replace("two words", "two").replace("soon", "2999-01-01"))

    unasked = await run(site, "import", rejects, code=1)
    assert unasked.err.count("If you trust the file") == 3
    assert (await log_in(site, "two", "demo")).status == 401

    await run(site, "import", rejects, "--accounts")
    assert await works(site, orphaned) and await works(site, damaged)
    session = site.anonymous.using((await log_in(site, "two", "demo")).json["token"])
    [key] = (await session.ok("GET", "/users/me/api-keys"))["data"]
    assert key["id"].replace("-", "") in orphaned


async def test_a_refused_row_keeps_its_review_through_the_rejects_file(site, old, run):
    approved, rejected = old.unit(detail=""), old.unit("rejected", detail="")
    damaged = old.unit(data='{"domains": ["testing"')

    result = await run(site, "import", old.write(FILE), code=1)
    assert f"row {damaged}: it is not valid JSON" in result.err
    assert "cqnode import cq.rejects.jsonl --keep-approvals" in result.err

    rows = [json.loads(line) for line in Path("cq.rejects.jsonl").read_text().splitlines()]
    rows[0]["insight"]["detail"] = rows[1]["insight"]["detail"] = "Filled in"
    rows[2]["_text"] = json.dumps(lesson())
    Path("cq.rejects.jsonl").write_text("\n".join(map(json.dumps, rows)))
    await run(site, "import", "cq.rejects.jsonl", "--keep-approvals")

    assert set(await site.agent.found("testing")) == {approved, damaged}
    item = await site.admin.ok("GET", f"/review/{rejected}")
    assert (item["status"], item["reviewed_by"]) == ("rejected", "moderator")


async def test_a_dry_run_brings_no_accounts(site, old, run):
    old.user("owner")
    old.key("owner")
    before = await site.node.store.read.users.all(), sorted(site.node.home.keys.iterdir())

    result = await run(site, "import", old.write(FILE), "--dry-run", env=WITH_PEPPER)

    assert "Users: 1 imported.\nAPI keys: 1 imported." in result.out
    assert (await site.node.store.read.users.all(), sorted(site.node.home.keys.iterdir())) == before


@pytest.mark.parametrize(
    ("columns", "expected"),
    [("", {"pending": 2, "local": 1}), (", status TEXT DEFAULT 'approved'", {"private": 3})],
)
async def test_older_layouts(run, columns, expected):
    units = [lesson(id=unit_id(), **tier) for tier in ({"tier": "team"}, {"tier": "TIER_PUBLIC"}, {})]
    with closing(sqlite3.connect(FILE)) as database, database:
        database.execute(f"CREATE TABLE knowledge_units (id TEXT PRIMARY KEY, data TEXT{columns})")
        rows = [(unit["id"], json.dumps(unit)) for unit in units]
        database.executemany("INSERT INTO knowledge_units (id, data) VALUES (?, ?)", rows)
    assert (await run("home", "import", FILE, "--json")).json["units"] == expected


async def test_a_local_store_in_postgresql_stays_local(postgres, run):
    url, unit = postgres.new_database(), lesson(id=unit_id())
    postgres.sql(
        url,
        f"""CREATE TABLE knowledge_units (rowid BIGINT GENERATED ALWAYS AS IDENTITY, id TEXT, data JSONB);
            CREATE TABLE metadata (key TEXT, value TEXT);
            INSERT INTO knowledge_units (id, data) VALUES ('{unit["id"]}', '{json.dumps(unit)}')""",
    )
    assert (await run("home", "import", url, "--publish", "--json")).json["units"] == {"local": 1}


async def test_a_failed_connection_does_not_show_the_password(postgres, run):
    url = postgres.new_database()
    for wrong, cause in ((url.replace("/node", "/absent"), "does not exist"), (f"my{url}", "only URLs")):
        error = (await run("home", "import", wrong, code=1)).err
        assert cause in error and PASSWORD not in error
