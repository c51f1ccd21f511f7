"""Measure search through a node's HTTP API: how often it finds the right unit, and how fast.

PYTHONPATH=tests python tests/benchmarks/retrieval.py questions.jsonl queries-dev.jsonl queries-errors.jsonl
    [--model Xenova/all-MiniLM-L6-v2] [--units 100000] [--home FOLDER]

The corpus holds proposals, each with a `key`. A query has `domains`, `text` and the `relevant` keys.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp

from cqnode.node.home import Home
from cqnode.node.node import Node
from cqnode.node.server import serving
from cqnode.node.settings import Settings
from cqnode.schema.lessons import Content
from support.commands import cqnode
from support.http import Api
from support.lessons import write_lines

TOP = 5
WAYS = {
    "tags": lambda query: {"domains": query["domains"]},
    "text": lambda query: {"q": query["text"]},
    "both": lambda query: {"domains": query["domains"], "q": query["text"]},
}


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def fingerprint(unit):
    return Content.model_validate(unit).fingerprint()


def padded(corpus, size):
    """The corpus, then units spliced from its own, so that words keep their natural frequencies."""
    rng = random.Random(1)
    yield from corpus
    for number in range(size - len(corpus)):
        tagged, titled, *others = rng.sample(corpus, 4)
        halves = [words[: len(words) // 2] for one in others if (words := one["insight"]["detail"].split())]
        detail = " ".join([*halves[0], *halves[1], str(number)])[:8000]
        yield {"domains": tagged["domains"], "insight": titled["insight"] | {"detail": detail}}


async def measure(api, queries, way, fingerprints):
    hits, seconds = 0, []
    for query in queries:
        start = time.perf_counter()
        units = (await api.ok("GET", "/knowledge", params=way(query) | {"limit": TOP}))["data"]
        seconds.append(time.perf_counter() - start)
        hits += not {fingerprints.get(key) for key in query["relevant"]}.isdisjoint(map(fingerprint, units))
    cuts = statistics.quantiles(seconds, n=20, method="inclusive")
    return hits / len(queries), cuts[9] * 1000, cuts[18] * 1000


async def run(options, scratch):
    corpus = read_lines(options.corpus)
    home = options.home or scratch / "home"
    if not home.exists():
        units = write_lines(scratch / "units.jsonl", padded(corpus, options.units))
        arguments = units, "--approve", "--rejects", scratch / "rejects.jsonl"
        print((await cqnode(home, "import", *arguments, code=None)).out.strip())
    fingerprints = {unit["key"]: fingerprint(unit) for unit in corpus}

    settings = Settings(port=0, mdns=False, anonymous_read="all", search={"model": options.model})
    async with Node.open(Home(home), settings) as node, serving(node) as url, aiohttp.ClientSession() as http:
        start = time.perf_counter()
        await node.words.catch_up()
        if options.model and (problem := await node.meanings.problem()):
            raise SystemExit(problem)
        await node.meanings.catch_up()
        print(f"Indexed in {time.perf_counter() - start:.1f} s")
        print(f"{'queries':28}{'asked with':12}{f'recall@{TOP}':>9}{'p50 ms':>9}{'p95 ms':>9}")
        for path in options.queries:
            for name, way in WAYS.items():
                recall, p50, p95 = await measure(Api(http, url), read_lines(path), way, fingerprints)
                print(f"{path.name:28}{name:12}{recall:9.3f}{p50:9.1f}{p95:9.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("queries", type=Path, nargs="+")
    parser.add_argument("--model", help="As in the setting search.model.")
    parser.add_argument("--units", type=int, default=0, help="Pad the corpus to this size, to time queries.")
    parser.add_argument("--home", type=Path, help="Keep the node here. If it exists, it is used as it is.")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(parser.parse_args(), Path(scratch)))


if __name__ == "__main__":
    main()
