"""The store and its operation: how soon another process follows, what watching costs, backup and restore."""

import argparse
import asyncio
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from harness import Home, databases, row
from pydantic import SecretStr
from workload import Workload

from cqnode.node.monitoring.traffic import Traffic
from cqnode.node.settings import Settings
from cqnode.node.store.engines import database_at
from cqnode.node.store.history import Event
from cqnode.node.store.sequence import Topic
from cqnode.node.store.store import Store

CHANGES = 100


def open_store(url, folder):
    return Store.open(database_at(SecretStr(url) if url else None, folder / "following.db"))


def write_changes(url, folder):
    """When each was acknowledged. The pauses differ, so as not to keep step with the follower's polls."""

    async def write():
        times, pauses = [], Random(1)
        async with open_store(url, folder) as store:
            for _ in range(CHANGES):
                await asyncio.sleep(pauses.uniform(0.02, 0.08))
                await store.write(lambda tables: tables.history.add([Event(0, "", "", "")]))
                times.append(time.monotonic())
        return times

    return asyncio.run(write())


async def following(url, folder):
    async with open_store(url, folder) as store:
        keeping_up, seen_at = asyncio.create_task(store.keep_up()), []
        with ProcessPoolExecutor(1, get_context("spawn")) as other:
            writing = other.submit(write_changes, url, folder)
            while len(seen_at) < CHANGES:
                await store.wait_beyond({Topic.HISTORY: len(seen_at) or None}, Topic.HISTORY)
                seen_at += [time.monotonic()] * (store.positions[Topic.HISTORY] - len(seen_at))
        keeping_up.cancel()
        await asyncio.wait([keeping_up])
    delays = [max(0, seen - made) * 1000 for made, seen in zip(writing.result(), seen_at, strict=True)]
    row(
        "Another process follows a change",
        f"median {statistics.median(delays):.0f} ms",
        f"worst {max(delays):.0f} ms",
    )


async def watching(times=20_000):
    async def handler(_):
        return web.Response()

    app, traffic = web.Application(), Traffic(Settings())
    app.router.add_get("/", handler)
    request = make_mocked_request("GET", "/")
    request._match_info = await app.router.resolve(request)

    async def microseconds(call):
        began = time.process_time()
        for _ in range(times):
            await call()
        return (time.process_time() - began) / times * 1e6

    bare = min([await microseconds(lambda: handler(request)) for _ in range(5)])
    watched = min([await microseconds(lambda: traffic.watch(request, handler)) for _ in range(5)])
    row("Metrics and an id, for each request", f"{watched - bare:.1f} µs")


def backing_up(new_url, folder, units):
    source, target = (Home(folder / name, new_url()) for name in ("source", "target"))
    source.run("import", Workload(1, 2000).write_units(folder / "units.jsonl", units), "--approve")
    file = folder / "backup.zip"
    for home, command in ((source, ["backup", file]), (target, ["restore", file, "--overwrite"])):
        began = time.perf_counter()
        home.run(*command)
        took = time.perf_counter() - began
        row(f"{command[0].title()}, {units:,} units", f"{took:.1f} s", f"{file.stat().st_size / 1e6:.0f} MB")


def run(new_url, units):
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(following(new_url(), Path(temporary)))
        asyncio.run(watching())
        backing_up(new_url, Path(temporary), units)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL that it starts itself")
    options = parser.parse_args()
    with databases(options.postgres) as new_database:
        run(new_database, options.units)
