"""Nodes in processes of their own: how soon a unit crosses a hop, many nodes agree, and what idling costs.

It needs Linux.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
from harness import COMMAND, UNCAPPED, free_port, row, running
from workload import Workload

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation import pairing, rulings
from cqnode.node.home import Home
from cqnode.node.knowledge import reviewing
from cqnode.node.knowledge.proposing import propose
from cqnode.node.node import Node
from cqnode.schema.lessons import Proposal

PUBLISHING = reviewing.Publishing(accept_warnings=True)


class Member:
    """A server, and its home folder opened here, as an admin's command would open it."""

    async def start(self, stack, http, path):
        port, self._http = free_port(), http
        self.url = f"http://127.0.0.1:{port}/api/v1"
        command = [COMMAND, "serve", "--home", path, "--port", str(port), "--name", path.name]
        self.pid = stack.enter_context(running(command, os.environ | UNCAPPED, subprocess.DEVNULL)).pid
        await until(lambda: self.has("/health"), pause=0.1)
        self.node = await stack.enter_async_context(Node.open(Home(path)))
        return self

    async def has(self, path):
        try:
            async with self._http.get(self.url + path) as reply:
                return reply.status == 200 and await reply.json()
        except aiohttp.ClientConnectionError:
            return False

    async def serves(self, count):
        return (await self.has("/knowledge/stats"))["total_count"] == count

    async def join(self, inviter, origin):
        await inviter.node.store.catch_up()
        await self.node.store.catch_up()
        invite = await pairing.invite(inviter.node, OPERATOR, pairing.Inviting())
        await pairing.join(self.node, OPERATOR, invite, pairing.Joining())
        await rulings.set_trust(
            self.node, OPERATOR, origin.node.identity.trust.us, rulings.Stance(verdict="trust")
        )

    async def approved(self, workload):
        unit = await propose(self.node, OPERATOR, Proposal.model_validate(workload.unit()))
        await reviewing.approve(self.node, OPERATOR, unit["id"], reviewing.Approving())
        return unit["id"]

    async def publish(self, unit_id):
        await reviewing.publish(self.node, OPERATOR, unit_id, PUBLISHING)

    def processor_seconds(self):
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


async def until(check, pause):
    async with asyncio.timeout(300):
        while not await check():
            await asyncio.sleep(pause)


async def start_tree(stack, http, folder, count, fan_out):
    """Each node pairs with its parent alone, and trusts the first by its id."""
    members = []
    for place in range(count):
        members.append(await Member().start(stack, http, folder / f"node-{place}"))
        if place:
            await members[place].join(members[(place - 1) // fan_out], members[0])
    return members


async def time_hops(chain, workload, samples):
    """From the start of a `publish` on the home folder, which the server hears of as any other process's."""
    origin, *others = chain
    took = [[] for _ in others]
    for sample in range(samples + 1):
        unit_id = await origin.approved(workload)
        await asyncio.sleep(0.02 + sample % 10 / 200)  # Out of step with the servers' polling.
        began = time.perf_counter()
        await origin.publish(unit_id)
        for member, times in zip(others, took, strict=True):
            await until(
                lambda member=member, unit_id=unit_id: member.has(f"/knowledge/{unit_id}"), pause=0.002
            )
            times.append((time.perf_counter() - began) * 1000)
    for hops, (_, *times) in enumerate(took, start=1):  # The first waited for pairing to settle.
        p95 = statistics.quantiles(times, n=20)[-1]
        row(f"Publish to visible, {hops} hop(s)", f"p50 {statistics.median(times):.0f} ms, p95 {p95:.0f} ms")


async def time_idling(pair, seconds):
    await asyncio.sleep(2)
    before = [member.processor_seconds() for member in pair]
    await asyncio.sleep(seconds)
    used = sum(member.processor_seconds() for member in pair) - sum(before)
    row(f"An idle pair over {seconds} s, both together", f"{used / seconds:.2%} of a core")


async def time_agreement(members, workload, count):
    origin = members[0]
    first, *units = await asyncio.gather(*(origin.approved(workload) for _ in range(count + 1)))

    async def spread(unit_ids, total):
        began = time.perf_counter()
        await asyncio.gather(*map(origin.publish, unit_ids))
        for member in members:
            await until(lambda member=member: member.serves(total), pause=0.05)
        return time.perf_counter() - began

    await spread([first], 1)
    await asyncio.sleep(2)
    row(f"{len(members)} nodes agree on {count:,} new units", f"{await spread(units, count + 1):.1f} s")


async def main(options):
    workload = Workload(options.seed)
    for count, fan_out, measure in [
        (4, 1, lambda members: time_hops(members, workload, options.samples)),
        (2, 1, lambda members: time_idling(members, options.idle_seconds)),
        (options.nodes, options.fan_out, lambda members: time_agreement(members, workload, options.units)),
    ]:
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            http = await stack.enter_async_context(aiohttp.ClientSession())
            await measure(await start_tree(stack, http, folder, count, fan_out))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=25)
    parser.add_argument("--fan-out", type=int, default=4, help="how many nodes pull from each relay")
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--idle-seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    asyncio.run(main(parser.parse_args()))
