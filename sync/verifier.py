"""Checking signatures, off the event loop.

A few go to a thread. A backlog goes to a second process, which runs this module and ends once it is idle:
a thread must win the interpreter's lock back after each signature, and so slows the storing of the last page.
"""

import asyncio
import logging
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from subprocess import PIPE

from cqnode.sync.envelope import Envelope

BACKLOG_SIGNATURES = 1200
_IDLE_SECONDS = 10

log = logging.getLogger(__name__)

type Claimed = tuple[Envelope, str]  # Beside the key that is said to have signed it.


def _check(claims: Sequence[Claimed]) -> bytes:
    """A byte for each."""
    return bytes([envelope.is_signed_by(key) for envelope, key in claims])


class Verifier:
    """However many callers share it, it runs at most one process."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._in_use = asyncio.Lock()
        self._idling: asyncio.Task[None] | None = None

    async def are_genuine(self, claims: Sequence[Claimed]) -> Sequence[int]:
        if len(claims) >= BACKLOG_SIGNATURES:
            async with self._in_use:
                try:
                    return await self._ask_process(claims)
                except BaseException as error:
                    await self.stop()  # Or the next caller would get this one's answers.
                    if not isinstance(error, OSError | EOFError):
                        raise
                    log.warning("checking signatures on a thread, since their process failed: %s", error)
        return await asyncio.to_thread(_check, claims) if claims else b""

    async def _ask_process(self, claims: Sequence[Claimed]) -> bytes:
        if self._idling:
            self._idling.cancel()
        process = self._process = self._process or await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE
        )
        assert process.stdin and process.stdout
        process.stdin.write(pickle.dumps(claims))
        answers = await process.stdout.readexactly(len(claims))
        if not set(answers) <= {False, True}:
            raise OSError("it printed something other than its answers")
        self._idling = asyncio.create_task(self._stop_when_idle())
        return answers

    async def _stop_when_idle(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        self._idling = None
        await self.stop()

    async def stop(self) -> None:
        if self._idling:
            self._idling.cancel()
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


if __name__ == "__main__":
    # Each of these means that the parent has gone, or is going.
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError, pickle.UnpicklingError):
        while True:
            sys.stdout.buffer.write(_check(pickle.load(sys.stdin.buffer)))
            sys.stdout.buffer.flush()
