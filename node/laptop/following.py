"""Keeping in step with the node in the background. One process on a home does it for all."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from cqnode.node.laptop import replica
from cqnode.node.laptop.exchange import Exchange
from cqnode.node.laptop.line import Line, Need, is_resting
from cqnode.node.laptop.locks import turn
from cqnode.node.laptop.report import Reach, Report
from cqnode.schema.errors import CqnodeError, RemoteError

ROUND_SECONDS = 15  # Verdicts are asked for this often. The feed is heard at once.
_TICK_SECONDS = 0.5

# Gives the line afresh, since `connect` and `disconnect` may change it at any time.
type Current = Callable[[], Line | None]

log = logging.getLogger(__name__)


async def follow(current: Current) -> None:
    """Run until cancelled."""
    pause = _TICK_SECONDS
    while True:
        try:
            if line := current():
                async with turn(line.node.home, f"follow-{line.target.id[:8]}", 0) as is_ours:
                    while is_ours and current() is line:
                        await _round(line, current)
                        await asyncio.sleep(_TICK_SECONDS)
            pause = _TICK_SECONDS
        except Exception as error:
            log.warning("cannot sync: %s", error, exc_info=not isinstance(error, CqnodeError))
            pause = min(2 * pause, 4 * ROUND_SECONDS)
        await asyncio.sleep(pause)


async def _round(line: Line, current: Current) -> None:
    try:
        async with line.calling(Need.ASKED) as remote:
            exchange = Exchange(line, remote, Report())
            await exchange.run(Reach.PULL)
    except RemoteError:
        while is_resting(await line.link()) and current() is line:
            await asyncio.sleep(_TICK_SECONDS)
        return
    await replica.index(line.node)
    ends = time.monotonic() + ROUND_SECONDS
    with contextlib.suppress(RemoteError):  # The next round finds the cause, and records it.
        while current() is line and not (await line.link()).failures:
            if (left := ends - time.monotonic()) <= 0:
                return
            if exchange.has_replica:
                await replica.pull(line.node, remote, lambda _: True, left)
            await asyncio.sleep(_TICK_SECONDS)
