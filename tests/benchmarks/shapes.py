"""Every route and admin command on awkward shapes, and tag queries while the node is busy with other work.

The node holds units of which half share one tag, some with 8,000-character details, one with very many
votes, and as many pending units again. It needs Linux and wrk.
"""

import argparse
import asyncio
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path

from harness import PASSWORD, Home, databases, median_ms, row, wait_for
from workload import Workload

from cqnode.node import home
from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import pairing
from cqnode.node.knowledge import reviewing
from cqnode.node.knowledge.proposing import propose
from cqnode.node.node import Node
from cqnode.node.server import serving
from cqnode.node.settings import Settings, load_settings
from cqnode.schema.lessons import Proposal


def write_awkward(workload, path, count):
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            unit = workload.unit()
            unit["domains"] += ["everywhere"] * (number % 2)
            if number < 100:
                unit["domains"].append("long")
                unit["insight"]["detail"] = workload.text(2000)[:8000]
            file.write(json.dumps(unit) + "\n")
    return path


def timed(work, action):
    began = time.perf_counter()
    action()
    row(work, f"{(time.perf_counter() - began) * 1000:,.0f} ms")


def query_shapes(node, workload, seconds):
    shapes = {
        "the usual": workload.queries(),
        "one tag on half the units": [
            f"domains=everywhere&{query}" for query in workload.queries(1000, (0, 2))
        ],
        "16 tags": workload.queries(1000, (16, 16)),
        "limit=50": workload.queries(1000, limit=50),
        "8,000-character details": ["domains=long"],
    }
    for shape, queries in shapes.items():
        requests = [f"GET /api/v1/knowledge?{query}" for query in queries]
        node.load(requests, 2)
        row(f"Tag query, {shape}", str(node.load(requests, seconds)))


def routes(node, workload, votes):
    popular = node.call("/knowledge?domains=everywhere")["data"][0]["id"]
    with ThreadPoolExecutor(16) as threads:
        list(
            threads.map(
                lambda _: node.call(f"/knowledge/{popular}/confirmations", {}, node.key), range(votes)
            )
        )
    total = node.call("/review/queue", token=node.session)["total"]
    for path in (
        *(
            f"/knowledge/{popular}",
            f"/knowledge/{popular}/provenance",
            f"/review/{popular}",
            "/knowledge/stats",
        ),
        *(f"/knowledge?q={workload.text(12).replace(' ', '+')}", "/review/stats", "/review/queue"),
        *(
            f"/review/queue?offset={total - 20}",
            "/review/units",
            "/review/units?domain=everywhere&status=approved",
        ),
        *(
            "/review/units?only=stale",
            "/review/units?only=flagged",
            "/users/me",
            "/users/me/api-keys",
            "/health",
        ),
    ):
        took = median_ms(lambda path=path: node.call(path, token=node.session), times=7)
        row(f"GET {path.replace(popular, 'MUCH-VOTED')}"[:43], f"{took:.1f} ms")

    pending = [
        item["knowledge_unit"]["id"] for item in node.call("/review/queue", token=node.session)["items"]
    ]
    for verb, ids in (
        ("approve", pending[:7]),
        ("publish", pending[:7]),
        ("retract", pending[:7]),
        ("reject", pending[7:]),
    ):
        paths = iter(f"/review/{unit_id}/{verb}" for unit_id in ids)
        took = median_ms(
            lambda paths=paths: node.call(next(paths), {"accept_warnings": True}, node.session), 7
        )
        row(f"POST /review/ID/{verb}", f"{took:.1f} ms")
    took = median_ms(lambda: node.call(f"/knowledge/{popular}/confirmations", {}, node.key), 7)
    row("POST /knowledge/MUCH-VOTED/confirmations", f"{took:.1f} ms")
    return popular


def commands(node, popular, folder):
    for command in (
        *("--version", "config show", "user list", "key list", "identity show", "peer list", "review list"),
        *(f"review show {popular}", f"provenance {popular}", "query --domain everywhere", "status"),
        *(f"export {folder / 'export.jsonl'}", f"export {folder / 'bundle'} --bundle", f"retract {popular}"),
    ):
        label = command.replace(popular, "MUCH-VOTED").replace(f"{folder}/", "")
        timed(f"cqnode {label}", lambda command=command: node.run(*command.split()))


def while_busy(node, workload, folder, seconds):
    """Each job begins as the load does. The long ones outlast it."""
    requests = [f"GET /api/v1/knowledge?{query}" for query in workload.queries()]
    more = workload.write_units(folder / "more.jsonl", 3000 * seconds)
    source = Home(folder / "source")
    source.run(
        "import",
        workload.write_units(folder / "theirs.jsonl", 3000 * seconds),
        "--publish",
        "--accept-warnings",
    )

    def logins():
        with ThreadPoolExecutor(8) as threads:
            list(
                threads.map(
                    lambda _: node.call("/auth/login", {"username": "admin", "password": PASSWORD}),
                    range(100),
                )
            )

    with source.serving():
        wait_for(source.is_idle)
        invite = source.run("peer", "invite").strip()
        jobs = {
            "a burst of logins": logins,
            "a key rotation": lambda: node.run("identity", "rotate"),
            "a backup": lambda: node.run("backup", folder / "backup"),
            "an import": lambda: node.run("import", more, "--approve"),
            "a first sync": lambda: node.run("peer", "join", invite, "--pull-only"),
        }
        for name, job in jobs.items():
            node.load(requests, 2)
            with ThreadPoolExecutor(1) as thread:
                running = thread.submit(job)
                row(f"Tag query, during {name}", str(node.load(requests, seconds)))
                running.result()
            wait_for(node.is_idle)


async def partners(node, workload, folder, count):
    """They all run in this process, and each publishes one unit. None pulls, or each would hold ours."""
    own_settings, _ = load_settings(node.path / "config.toml", node.environment, {})
    async with AsyncExitStack() as stack, Node.open(home.Home(node.path), own_settings) as ours:
        before = node.call("/knowledge/stats")["total_count"]
        began = time.perf_counter()
        for number in range(count):
            settings = Settings(port=0, mdns=False, name=f"partner-{number}")
            other = await stack.enter_async_context(Node.open(home.Home(folder / settings.name), settings))
            await stack.enter_async_context(serving(other))
            unit = await propose(other, OPERATOR, Proposal.model_validate(workload.unit()))
            await reviewing.approve(other, OPERATOR, unit["id"], reviewing.Approving(publish=True))
            invite = await pairing.invite(other, OPERATOR, pairing.Inviting())
            await pairing.join(ours, OPERATOR, invite, pairing.Joining(pull_only=True))
        await asyncio.to_thread(
            wait_for, lambda: node.call("/knowledge/stats")["total_count"] >= before + count, pause=0.2
        )
        row(f"Pair with {count} partners and pull them", f"{time.perf_counter() - began:.1f} s")
        await asyncio.to_thread(wait_for, node.is_idle)
        requests = [f"GET /api/v1/knowledge?{query}" for query in workload.queries()]
        row(f"Tag query, with {count} partners", str(await asyncio.to_thread(node.load, requests, 4)))
        await asyncio.to_thread(timed, "cqnode peer list", lambda: node.run("peer", "list"))


def run(options, folder, database_url):
    workload = Workload(options.seed)
    node = Home(folder / "node", database_url)
    node.run(
        "import",
        write_awkward(workload, folder / "units.jsonl", options.units),
        "--publish",
        "--accept-warnings",
    )
    node.run("import", workload.write_units(folder / "pending.jsonl", options.pending))
    with node.serving():
        wait_for(node.is_idle)
        query_shapes(node, workload, options.seconds)
        commands(node, routes(node, workload, options.votes), folder)
        while_busy(node, workload, folder, options.seconds)
        asyncio.run(partners(node, workload, folder, options.partners))
        row("Peak memory", f"{node.peak_megabytes():.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--pending", type=int, default=100_000)
    parser.add_argument("--votes", type=int, default=10_000)
    parser.add_argument("--partners", type=int, default=200)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--seconds", type=int, default=4, help="of each load")
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL that it starts itself")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, databases(options.postgres) as new_database:
        run(options, Path(temporary), new_database())
