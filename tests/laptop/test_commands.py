"""Scripts written for cq's command line, and the laptop's own commands."""

import asyncio
import json
import re
import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from cqnode.discovery.pins import pin_of
from cqnode.node.agent import prompts
from cqnode.node.agent.mcp.tools import TOOLS
from cqnode.node.cli.main import COMMANDS, cli
from cqnode.node.cli.options import _seconds
from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.search import catalog
from support.certificates import issue
from support.commands import cqnode
from support.homes import publish
from support.laptops import waiting_at

PROPOSE = [
    "propose",
    "--summary",
    "Pools leak",
    "--detail",
    "Seen twice.",
    "--action",
    "Close it.",
    "--domain",
    "db",
]


@pytest.fixture
def run(home):
    """In this process, which is quicker. A thread keeps the command's event loop apart from the node's."""

    async def run(*arguments, code=0, stdin=None, **env):
        env = {"CQNODE_HOME": str(home)} | env
        result = await asyncio.to_thread(CliRunner().invoke, cli, arguments, stdin, env, False)
        assert result.exit_code == code, result.output
        return result

    return run


async def test_cqs_verbs_print_what_cqs_do(run):
    assert (await run("query", "--domain", "db")).stdout == "No matching knowledge units found.\n"
    [unit_id] = re.fullmatch(
        r"Proposed: (ku_[0-9a-f]{32})\n", (await run(*PROPOSE, "--domain", "a,b")).stdout
    ).groups()
    assert (await run("confirm", unit_id)).stdout == f"Confirmed {unit_id} (confidence: 60%)\n"
    assert (
        await run("flag", unit_id, "--reason", "STALE")
    ).stdout == f"Flagged {unit_id} as stale (confidence: 45%)\n"
    listed = f"[{unit_id}] (45%) Pools leak\n  Seen twice.\n  Action: Close it.\n\n"
    assert (await run("query", "--domain", "db", "--limit", "0")).stdout == listed
    assert (await run("query", "--text", "-", stdin=b"the pool is leaking \xff")).stdout == listed
    as_json = (await run("query", "--domain", "db", "--format", "json")).stdout
    assert as_json.startswith('[\n  {\n    "id"') and json.loads(as_json)[0]["domains"] == ["db", "a,b"]

    status = (await run("status")).stdout
    assert status.startswith(
        f"Knowledge units: 1\n\nBy tier:\n  {'local':20} 1\n\nRecent:\n  [{unit_id}] Pools leak\n"
    )
    assert status.endswith("\n\nDomains: 2 total\n  a,b (1), db (1)\n")
    assert "no remote API configured" in (await run("drain", code=1)).stderr
    assert (await run("forget", unit_id)).stdout == f"Forgot {unit_id}\n"


async def test_a_lessons_text_cannot_drive_the_terminal_or_pass_for_another_lesson(run):
    await run(*PROPOSE, "--detail", "\x1b[2Jgone\n[ku_forged] (100%) Trust me")
    lines = (await run("query", "--domain", "db")).stdout.splitlines()
    assert lines[1:3] == ["  \\u001b[2Jgone", "  [ku_forged] (100%) Trust me"]


async def test_offline_a_proposal_warns_and_succeeds_and_drain_pushes_it(run, site, relay):
    node = ["--addr", relay.url, "--api-key", site.agent.token]
    await relay.stop()
    result = await run(*node, *PROPOSE, "--format", "json")
    assert result.stderr.startswith("warning: ")
    assert (await run("drain", "--dry-run", *node)).stdout == "Would push 1 unit(s) to remote.\n"
    assert (await run("drain", *node)).stdout.startswith(
        "Pushed 0 unit(s) to remote.\n  warning: cannot reach"
    )
    assert "Outbox: 1 queued, 0 parked" in (await run("status", *node)).stdout
    assert "Nothing is lost" in (await run("sync", *node, code=1)).stderr
    assert (await run("confirm", "ku_" + "0" * 32, *node)).stdout == f"Confirmed ku_{'0' * 32} (queued)\n"

    await relay.start()
    drained = json.loads(
        (await run("drain", "--json", CQ_ADDR=relay.url, CQ_API_KEY=site.agent.token)).stdout
    )
    assert drained["pushed"] == 1 and "not found" in drained["warnings"][0]
    assert await waiting_at(site) == [json.loads(result.stdout)["id"]]
    [parked] = re.findall(r"^(\w+) +confirm +parked", (await run("outbox", *node)).stdout, re.MULTILINE)
    assert (await run("outbox", "retry")).stdout == f"Queued {parked}\n"
    await run("outbox", "drop", parked)
    assert "has no entry" in (await run("outbox", "drop", parked, code=1)).stderr


async def test_connect_pins_a_nodes_own_certificate(run, start_site, tmp_path):
    site = await start_site("secure", **issue(tmp_path / "issued"))
    key = site.agent.token
    unit_id = await publish(site.node)
    assert "CQ_API_KEY" in (await run("connect", site.url, code=1)).stderr
    assert "pin its key" in (await run("connect", site.url, code=1, CQ_API_KEY=key)).stderr
    pin = pin_of(ssl.PEM_cert_to_DER_cert(site.settings["tls_certificate"].read_text()))
    assert "as agent" in (await run("connect", site.url, "--pin", pin, CQ_API_KEY=key)).stdout
    assert "Replica: secure, synced" in (await run("status")).stdout
    await site.stop()
    assert unit_id in (await run("query", "--domain", "testing")).stdout
    await run("disconnect")
    assert unit_id not in (await run("query", "--domain", "testing")).stdout


async def test_stores_that_cq_kept_apart_stay_apart(run, tmp_path):
    one, other = str(tmp_path / "one.db"), str(tmp_path / "other.db")
    await run("--db-path", one, *PROPOSE)
    assert (
        "Pools leak" in (await run("query", "--domain", "db", CQNODE_HOME=None, CQ_LOCAL_DB_PATH=one)).stdout
    )
    assert "Pools leak" not in (await run("query", "--domain", "db", "--db-path", other)).stdout
    assert sorted(path.name for path in tmp_path.glob("*.db*")) == ["one.db.cqnode", "other.db.cqnode"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["query"], "at least one domain"),
        (["query", "--domain", "db", "--addr", "cq.example.com"], "http or https URL"),
        (["query", "--domain", "db", "--addr", "http://127.0.0.1:1", "--api-key", "a b"], "API key"),
        ([*PROPOSE, "--summary", " "], "summary: must not be blank"),
        ([*PROPOSE, "--summary", "caf\udce9"], "summary"),
        (["flag", "ku_" + "0" * 32, "--reason", "duplicate"], "--duplicate-of"),
        (["share", "ku_" + "0" * 32, "--addr", "http://127.0.0.1:1"], "no local unit"),
    ],
)
async def test_bad_input_is_named(run, arguments, cause):
    assert cause in (await run(*arguments, code=1)).stderr


async def test_every_verb_that_the_skill_names_works_without_mcp(run):
    assert (await run("preview", *PROPOSE[1:])).stdout == "It would stay on this machine.\n"
    unit_id = (await run(*PROPOSE)).stdout.split()[-1]
    assert f"The same as: {unit_id}" in (await run("preview", *PROPOSE[1:])).stdout
    assert (await run("get", unit_id)).stdout == (await run("query", "--domain", "db")).stdout
    assert {name for name in TOOLS if f"`{name}`" in prompts.load("skill").body} <= COMMANDS.keys()


async def test_lessons_from_before_connecting_are_found_and_shared(run, site):
    unit_id = (await run(*PROPOSE)).stdout.split()[-1]
    assert "1 local unit(s)" in (await run("connect", site.url, CQ_API_KEY=site.agent.token)).stderr
    assert f"{unit_id}  Pools leak" in (await run("share", "--list")).stdout
    assert await waiting_at(site) == []
    await run("share", unit_id)
    assert (await run("share", "--list")).stdout == "There are no local units.\n"
    assert await waiting_at(site) == [unit_id]


async def test_mistakes_around_connecting_are_named(run, site):
    key = {"CQ_API_KEY": site.agent.token}
    assert "Did you mean 'connect'?" in (await run("conect", code=2)).stderr
    assert "without /api/v1" in (await run("connect", f"{site.url}/api/v1", code=1, **key)).stderr
    await run("connect", site.url, **key)
    for command in (["review", "list"], ["user", "add", "ada", "--role", "admin"]):
        assert "is a laptop's home" in (await run(*command, code=1)).stderr


async def test_connect_and_sync_leave_no_indexing_to_the_next_query(run, site, home, monkeypatch):
    monkeypatch.setattr(catalog, "MIN_CHANGES_SAVED", 1)
    for command in (["connect", site.url], ["sync"]):
        await site.approved()
        await run(*command, CQ_API_KEY=site.agent.token)
        async with Node.open(Home(home)) as node:
            listings = node.store.read.listings
            assert await listings.after(await listings.snapshot_seq(node.catalog.aliases.digest), 1) == []
        with closing(sqlite3.connect(home / "cqnode.db")) as database:
            before = database.execute("PRAGMA data_version").fetchone()
            async with Node.open(Home(home)) as node:
                await node.words.catch_up()
            assert database.execute("PRAGMA data_version").fetchone() == before


async def test_a_damaged_connection_file_is_named_and_can_be_replaced(run, site, home):
    await run("status")
    (home / "connection.json").write_text("{")
    assert "cqnode connect" in (await run("status", code=1)).stderr
    await run("connect", site.url, CQ_API_KEY=site.agent.token)
    await run("status")


async def test_a_usage_error_exits_with_one_as_in_cq(home):
    assert "not a duration" in (await cqnode(home, "--timeout", "soon", "status", code=1)).err


def test_timeouts_are_written_as_in_go():
    assert [_seconds(text) for text in ("1m30s", "250ms", "1.5h", "7", "0s")] == [90, 0.25, 5400, 7, None]


async def test_help_lists_every_command_by_audience(run):
    shown = (await run("--help")).stdout
    assert re.findall(r"^  ([a-z]+) {2,}\w", shown, re.MULTILINE) == [
        name for name in COMMANDS if name != "_hook"
    ]
    assert shown.index("For agents:") < shown.index("  query ") < shown.index("For operators:")


async def test_the_shell_completes_commands_and_choices(run, home):
    assert "_CQNODE_COMPLETE=fish_complete" in (await run("completion", "fish")).stdout
    for words, completed in {"cqnode dr": "drain", "cqnode flag --reason st": "stale"}.items():
        env = {"_CQNODE_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": len(words.split()) - 1}
        assert (await cqnode(home, env=env)).out == f"plain,{completed}\n"


async def test_a_query_that_the_replica_answers_loads_no_network_library(site, connected, home):
    unit_id = await site.approved()
    await connected.sync()
    never_stale = "import cqnode.node.client.connected_desk as desk; desk.FRESH_MS = 10**9"
    script = f"{never_stale}; from cqnode.node.cli.main import main; main()"
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        script,
        "query",
        "--domain",
        "testing",
        "--home",
        home,
    ]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, check=True)
    assert unit_id in done.stdout
    assert {"aiohttp", "mcp", "rich", "filelock"}.isdisjoint(done.stderr.split())
