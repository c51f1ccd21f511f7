"""One node through its HTTP API and commands, beside the machine's limits or another cq server.

It needs Linux and wrk. The other server must be an empty one of your own: it is filled with the same units.
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from baselines import bare_server, commits_per_second, signatures_per_second, verifications_per_second
from harness import Home, Target, databases, median_ms, row, wait_for
from workload import Workload


def fill(peer, file):
    def add(line):
        unit = peer.call("/knowledge", json.loads(line), peer.key)
        peer.call(f"/review/{unit['id']}/approve", {}, peer.session)

    with ThreadPoolExecutor(4) as threads, file.open(encoding="utf-8") as lines:
        list(threads.map(add, lines))


def first_sync(source, folder, count):
    def received():
        """A suspect unit waits for a reviewer."""
        waiting = partner.call("/review/queue?limit=1", token=partner.session)["total"]
        return waiting + partner.call("/knowledge/stats")["total_count"]

    partner = Home(folder / "partner")
    with partner.serving():
        partner.run("peer", "join", source.run("peer", "invite").strip())
        took = wait_for(lambda: received() == count, pause=0.25)
        limit = count / verifications_per_second()
        row("First sync", f"{took:.1f} s", f"verifying alone: {limit:.1f} s", f"{took / limit:.1f}x")
        row("Peak memory of the partner", f"{partner.peak_megabytes():.0f} MB")


def reads(ours, peer, queries, seconds):
    requests = [f"GET /api/v1/knowledge?{query}" for query in queries]
    ours.load(requests, 2)
    load = ours.load(requests, seconds)
    with bare_server() as bare:
        limit = bare.load(requests, seconds)
    row("Tag query", str(load), f"bare aiohttp: {limit.rate:,.0f}/s", f"{load.rate / limit.rate:.0%}")
    if peer:
        beside("Tag query", load, peer.load(requests, seconds))
    for work, path in (
        ("Stats", "/knowledge/stats"),
        ("Review stats", "/review/stats"),
        ("Queue", "/review/queue"),
    ):
        took = [median_ms(lambda t=t, path=path: t.call(path, token=t.session)) for t in (ours, peer) if t]
        compared = (f"peer: {took[1]:.1f} ms", f"{took[1] / took[0]:.0f}x") if peer else ()
        row(work, f"{took[0]:.1f} ms", *compared)


def writes(ours, peer, workload, queries, seconds):
    def confirmations(target):
        found = (
            target.call(f"/knowledge?{query}&limit=50", token=target.key)["data"] for query in queries[:40]
        )
        return sorted(
            {f"POST /api/v1/knowledge/{unit['id']}/confirmations" for units in found for unit in units}
        )

    units = [workload.unit() for _ in range(1000)]
    for unit in units:
        unit["insight"]["summary"] += " {n}"
    proposals = [f"POST /api/v1/knowledge {json.dumps(unit)}" for unit in units]
    for work, requests in (("Confirm", confirmations), ("Propose", lambda _: proposals)):
        loads = [target.load(requests(target), seconds) for target in (ours, peer) if target]
        limit = commits_per_second(ours.path.parent)
        row(work, str(loads[0]), f"SQLite, a row a commit: {limit:,.0f}/s", f"{loads[0].rate / limit:.0%}")
        if peer:
            beside(work, *loads)


def beside(work, ours, theirs):
    row(work, str(ours), f"peer: {theirs.rate:,.1f}/s", f"{ours.rate / max(theirs.rate, 0.1):,.0f}x")


def run(options, folder, database_url):
    workload = Workload(options.seed, options.tags)
    file = options.lessons or workload.write_units(folder / "units.jsonl", options.units)
    if options.lessons:
        workload.draw_tags_from(file)
    queries = workload.queries()
    peer = options.peer and Target(options.peer.rstrip("/"))
    if peer:
        peer.sign_in(*options.peer_login.split(":", 1))
        fill(peer, file)

    ours = Home(folder / "source", database_url)
    began = time.perf_counter()
    count = json.loads(ours.run("import", file, "--publish", "--accept-warnings", "--json"))["imported"]
    rate, limit = count / (time.perf_counter() - began), signatures_per_second()
    work = f"Import, approve and publish {count:,} units"
    row(work, f"{rate:,.0f}/s", f"signing alone: {limit:,.0f}/s", f"{rate / limit:.0%}")
    with ours.serving() as started:
        row("First start after it, to an answer", f"{started:.2f} s")
        wait_for(ours.is_idle)
    with ours.serving() as started:
        row("Start to first answer", f"{started:.2f} s")
        first_sync(ours, folder, count)
        reads(ours, peer, queries, options.seconds)
        row("Peak memory, before the writes", f"{ours.peak_megabytes():.0f} MB")
        writes(ours, peer, workload, queries, options.seconds)
        row("Peak memory", f"{ours.peak_megabytes():.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tags", type=int, default=2000, help="how many tags the made-up units draw on")
    parser.add_argument("--lessons", type=Path, help="a JSON Lines file to use instead of made-up units")
    parser.add_argument("--seconds", type=int, default=8, help="of each load")
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL that it starts itself")
    parser.add_argument("--peer", metavar="URL", help="another cq server to measure beside ours")
    parser.add_argument("--peer-login", metavar="USER:PASSWORD", help="an account on it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, databases(options.postgres) as new_database:
        run(options, Path(temporary), new_database())
