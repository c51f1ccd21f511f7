"""Mixed load at a fixed rate on a node and its partner: do memory, open files and the WAL level off?

It needs Linux. It exits with 1 if any request fails, or if a figure is still climbing at the end.
"""

import argparse
import asyncio
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path

import aiohttp
from harness import PASSWORD, Home, row, wait_for
from workload import Workload

LAPTOPS = 10
# How far each figure's peak may rise from the third quarter of the run to the fourth.
ALLOWED_RISE = {"memory, MB": 5, "open files": 10, "WAL, MB": 5}
CHECKPOINT_MB = 32  # The WAL grows to this size before SQLite starts it over.


def measure(home):
    status = Path(f"/proc/{home.pid}/status").read_text()
    return {
        "memory, MB": int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024,
        "open files": len(list(Path(f"/proc/{home.pid}/fd").iterdir())),
        "WAL, MB": (home.path / "cqnode.db-wal").stat().st_size / 2**20,
    }


class Callers:
    def __init__(self, http, home, workload):
        self.done, self.failed = Counter(), Counter()
        self._http, self._home, self._workload = http, home, workload
        self._queries = workload.queries()
        self._seen, self._published = deque(maxlen=2000), deque()

    async def _call(self, path, body=None, token=None, **headers):
        headers["Authorization"] = f"Bearer {token or self._home.key}"
        method = "GET" if body is None else "POST"
        async with self._http.request(method, self._home.url + path, json=body, headers=headers) as reply:
            reply.raise_for_status()
            return await reply.read()

    async def tag_query(self, **headers):
        reply = await self._call(f"/api/v1/knowledge?{random.choice(self._queries)}", **headers)
        self._seen.extend(unit["id"] for unit in json.loads(reply)["data"][-1:] if unit["tier"] == "private")

    async def query_on_a_new_connection(self):
        await self.tag_query(Connection="close")

    async def text_query(self):
        await self._call(f"/api/v1/knowledge?q={self._workload.text(12)}")

    async def mcp_query(self):
        call = {"name": "query", "arguments": {"domains": self._workload.tags(2)}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        reply = await self._call("/mcp", body, Accept="application/json, text/event-stream")
        assert not json.loads(reply)["result"].get("isError"), reply

    async def confirm(self):
        if self._seen:
            await self._call(f"/api/v1/knowledge/{random.choice(self._seen)}/confirmations", {})

    async def propose_and_publish(self):
        unit_id = json.loads(await self._call("/api/v1/knowledge", self._workload.unit()))["id"]
        decision = {"publish": True, "accept_warnings": True}
        await self._call(f"/api/v1/review/{unit_id}/approve", decision, self._home.session)
        self._published.append(unit_id)

    async def retract(self):
        if self._published:
            await self._call(f"/api/v1/review/{self._published.popleft()}/retract", {}, self._home.session)

    async def review_and_scrape(self):
        for path in ("/api/v1/review/stats", "/api/v1/review/queue", "/metrics", "/sign-in"):
            await self._call(path, token=self._home.session)

    async def sign_in(self):
        await self._call("/api/v1/auth/login", {"username": "admin", "password": PASSWORD})

    async def abandon_a_request(self):
        _, writer = await asyncio.open_connection("127.0.0.1", self._home.port)
        writer.write(b"POST /api/v1/auth/login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        await asyncio.sleep(5)
        writer.close()

    async def follow_the_feed(self, organisation):
        cursor = ""
        while True:
            request = {"organisations": [organisation], "cursor": cursor, "wait_seconds": 50}
            page = await self._call("/api/v1/federation/feed", request)
            cursor = json.loads(page.partition(b"\n")[0])["cursor"]

    async def at_rate(self, per_second, work, seconds):
        """Each call starts on time, however slow the earlier ones are."""

        async def counted():
            try:
                await work()
                self.done[work.__name__] += 1
            except (aiohttp.ClientError, OSError, AssertionError) as error:
                self.failed[f"{work.__name__}: {getattr(error, 'status', type(error).__name__)}"] += 1

        began = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for number in range(int(per_second * seconds)):
                await asyncio.sleep(began + number / per_second - time.monotonic())
                calls.create_task(counted())


async def soak(homes, workload, seconds, load):
    samples = []
    organisation = json.loads(homes[0].run("identity", "show", "--json"))["organisation_id"]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        callers = Callers(http, homes[0], workload)
        rates = {
            callers.tag_query: 80,
            callers.query_on_a_new_connection: 10,
            callers.text_query: 5,
            callers.mcp_query: 2,
            callers.confirm: 5,
            callers.propose_and_publish: 2,
            callers.review_and_scrape: 0.5,
            callers.sign_in: 0.1,
            callers.abandon_a_request: 1,
        }
        async with asyncio.TaskGroup() as tasks:
            laptops = [tasks.create_task(callers.follow_the_feed(organisation)) for _ in range(LAPTOPS)]
            for work, rate in rates.items():
                tasks.create_task(callers.at_rate(rate * load, work, seconds))
            # A retraction empties the WAL, which would hide its growth if they went on to the end.
            tasks.create_task(callers.at_rate(0.1, callers.retract, seconds / 4))
            for _ in range(seconds):
                await asyncio.sleep(1)
                samples.append([measure(home) for home in homes])
            for laptop in laptops:
                laptop.cancel()
    return samples, callers


def report(homes, samples, callers):
    """Whether all is well."""
    row("", "peak in each quarter")
    is_level, quarter = True, len(samples) // 4
    for place, home in enumerate(homes):
        for figure, allowed in ALLOWED_RISE.items():
            values = [sample[place][figure] for sample in samples]
            peaks = [max(values[part * quarter : (part + 1) * quarter]) for part in range(4)]
            is_first_filling = figure == "WAL, MB" and peaks[3] < CHECKPOINT_MB
            climbs = peaks[3] - peaks[2] > allowed and not is_first_filling
            is_level &= not climbs
            shown = "".join(f"{peak:6.0f}" for peak in peaks)
            row(f"{home.path.name}: {figure}", shown, "still climbing" if climbs else "level")
    row("Calls", f"{callers.done.total():,}", f"{callers.failed.total():,} failed")
    for failure, count in callers.failed.items():
        print(f"{count} x {failure}")
    return is_level and not callers.failed


def run(options, folder):
    workload = Workload(options.seed)
    homes = source, partner = Home(folder / "source"), Home(folder / "partner")
    source.run("import", workload.write_units(folder / "units.jsonl", options.units), "--approve")
    with source.serving(), partner.serving():
        partner.run("peer", "join", source.run("peer", "invite").strip())
        wait_for(source.is_idle)
        return report(homes, *asyncio.run(soak(homes, workload, int(options.minutes * 60), options.load)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--load", type=float, default=1, help="1 is about 100 calls a second")
    parser.add_argument("--units", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if run(parser.parse_args(), Path(temporary)) else 1)
