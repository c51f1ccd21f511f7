"""A laptop with a replica: `cqnode query` as a whole process, warm MCP calls, and a drain."""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qs

from harness import COMMAND, Home, row, wait_for
from mcp import Client, StdioServerParameters
from workload import Workload

from cqnode.node.client import AsyncClient
from cqnode.node.client.connected_desk import FRESH_MS
from cqnode.node.laptop.queueing import Address, queue_proposal
from cqnode.schema.lessons import Proposal

# Without cached bytecode, every command would compile the package afresh.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def timed(home, *arguments, **variables):
    began = time.perf_counter()
    printed = subprocess.check_output(
        [COMMAND, *arguments, "--json", "--home", home],
        env=ENVIRONMENT | variables,
        stderr=subprocess.DEVNULL,
    )
    return time.perf_counter() - began, json.loads(printed)


def spread(seconds):
    milliseconds = sorted(1000 * one for one in seconds)
    return (
        f"{statistics.median(milliseconds):.1f} ms",
        f"p95 {milliseconds[len(milliseconds) * 95 // 100]:.1f} ms",
    )


def whole_process(laptop, work, queries, pause=0):
    took = []
    for query in queries:
        time.sleep(pause)
        flags = (
            [f"--text={query['text']}"]
            if "text" in query
            else [f"--domain={tag}" for tag in query["domains"]]
        )
        seconds, units = timed(laptop, "query", *flags)
        assert units, query
        took.append(seconds)
    row(work, *spread(took))


def tool_calls(workload, tagged, worded, unit_ids):
    named = [{"unit_id": unit_id} for unit_id in unit_ids]
    lessons = [{"domains": unit["domains"], **unit["insight"]} for unit in (workload.unit() for _ in named)]
    return {
        "query, by tags": tagged,
        "query, by text": worded,
        "get": named,
        "provenance": named,
        "status": [{}] * 30,
        "doctor": [{}] * 10,
        "preview": lessons,
        "propose": lessons,
        "confirm": named,
        "flag": [one | {"reason": "stale"} for one in named],
    }


async def over_mcp(laptop, kinds):
    command = StdioServerParameters(command=COMMAND, args=["mcp", "--home", str(laptop)], env=ENVIRONMENT)
    began = time.perf_counter()
    async with Client(command) as agent:
        await agent.list_tools()
        row("MCP start, to the list of tools", f"{time.perf_counter() - began:.1f} s")
        for work, calls in kinds.items():
            took, answered = [], 0
            for arguments in calls:
                began = time.perf_counter()
                reply = await agent.call_tool(work.partition(",")[0], arguments)
                took.append(time.perf_counter() - began)
                assert not reply.is_error, reply
                answered += bool(json.loads(reply.content[0].text))
            assert answered > len(calls) / 2, work  # In a small store, a rare tag finds nothing.
            row(f"MCP {work}", *spread(took[len(took) // 10 :]))


async def queue(laptop, url, units):
    """As `propose` does when offline, without its search for near duplicates."""
    async with AsyncClient(laptop) as client:
        for start in range(0, len(units), 250):
            proposals = map(Proposal.model_validate, units[start : start + 250])
            await asyncio.gather(
                *(queue_proposal(client.session.node, one, Address(url, ""), True) for one in proposals)
            )


def run(options, folder):
    workload, laptop, node = Workload(options.seed), folder / "laptop", Home(folder / "node")
    node.run("import", workload.write_units(folder / "units.jsonl", options.units), "--approve")
    tagged = [parse_qs(query) for query in workload.queries(1000)]
    worded = [{"text": workload.text(12)} for _ in range(300)]

    with node.serving():
        wait_for(node.is_idle)
        seconds, connected = timed(laptop, "connect", node.url, CQ_API_KEY=node.key)
        row(f"connect, pulling {connected['pulled']:,} records", f"{seconds:.1f} s")
        whole_process(laptop, "cqnode query, by tags", tagged[:15])
        whole_process(laptop, "cqnode query, by text", worded[:15])
        whole_process(laptop, "cqnode query, asking the node for news", tagged[:3], pause=FRESH_MS / 1000)
        units = node.call("/knowledge?domains=tag-0&limit=50", token=node.key)["data"]
        asyncio.run(over_mcp(laptop, tool_calls(workload, tagged, worded, [unit["id"] for unit in units])))
        before = node.call("/review/queue?limit=1", token=node.session)["total"]

    whole_process(laptop, "cqnode query, offline", tagged[15:30])
    asyncio.run(queue(laptop, node.url, [workload.unit() for _ in range(options.proposals)]))
    with node.serving():
        wait_for(node.is_idle)
        seconds, drained = timed(laptop, "drain")
        waiting = node.call("/review/queue?limit=1", token=node.session)["total"] - before
        assert drained == {"pushed": waiting} and waiting == options.proposals, (drained, waiting)
        row(f"cqnode drain, {waiting:,} proposals", f"{seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--proposals", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder:
        run(parser.parse_args(), Path(folder))
