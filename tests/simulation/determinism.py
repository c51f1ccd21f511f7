"""Time and chance. The clock moves only when every task is waiting, so a minute's backoff costs nothing."""

import asyncio
import selectors
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from unittest.mock import patch

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

here = ContextVar("here", default=None)  # The machine on which the current task runs.

_EPOCH_MS = 1_800_000_000_000
_CLOCK_READERS = ("schema.times", "node.laptop.exchange", "node.laptop.line", "node.laptop.locks")


class _Selector(selectors.SelectSelector):
    def __init__(self, pass_time):
        super().__init__()
        self._pass_time = pass_time

    def select(self, timeout=None):
        if timeout != 0:
            self._pass_time(timeout)
        return []


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Selector(self._pass_time))
        self._now = 0.0
        self._idle = None
        self.set_task_factory(_task_on_this_machine)

    def time(self):
        return self._now

    async def rest(self, seconds=0):
        """Let that time pass, and then wait until no task has anything to do."""
        await asyncio.sleep(seconds)
        self._idle = self.create_future()
        await self._idle

    def _pass_time(self, seconds):
        if self._idle:
            self._idle.set_result(None)
            self._idle = None
        elif seconds is None:
            raise RuntimeError("every task waits, and no timer will wake one")
        else:
            self._now += seconds

    def run_in_executor(self, executor, function, *arguments):
        done = self.create_future()
        done.set_result(function(*arguments))
        return done

    def wall_clock_ms(self):
        machine = here.get()
        return _EPOCH_MS + int(self._now * 1000) + (machine.skew_ms if machine else 0)


def _task_on_this_machine(loop, coroutine, context=None):
    """A task belongs to its creator's machine, even one that is given an empty context."""
    if context is not None and here not in context:
        context.run(here.set, here.get())
    task = asyncio.Task(coroutine, loop=loop, context=context)
    if machine := here.get() if context is None else context[here]:
        machine.tasks[task] = None
        task.add_done_callback(machine.tasks.pop)
    return task


@contextmanager
def determined(loop, dice):
    """The product's clocks follow `loop`, and its ids, tokens and keys come from `dice`."""
    clock = SimpleNamespace(monotonic=loop.time, time_ns=lambda: loop.wall_clock_ms() * 1_000_000)
    replacements = {
        **{f"cqnode.{module}.time": clock for module in _CLOCK_READERS},
        "cqnode.node.search.indexer.monotonic": loop.time,
        "cqnode.sync.turns.perf_counter": loop.time,
        "cqnode.schema.fields._prefix_during": lambda second: dice.randbytes(2).hex(),
        "secrets.token_bytes": dice.randbytes,
        f"{Ed25519PrivateKey.__module__}.Ed25519PrivateKey.generate": lambda: (
            Ed25519PrivateKey.from_private_bytes(dice.randbytes(32))
        ),
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        yield
