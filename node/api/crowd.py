"""Who gives way when there are too many callers. No I/O.

A connection is either being worked for, or the node is waiting on it: for a TLS handshake, for a request,
for the rest of one, or for a reply to be read.

Invariants:
- Fewer requests are worked on than there is room for connections, so a newcomer can always be let in,
  in place of the connection that has kept the node waiting longest.
- Connections that hold many bytes share one budget, and the one that has held them longest gives way.
- However many ask, only a few replies are being made at once.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from cqnode.schema.errors import Unavailable

MAX_CONNECTIONS = 4096
MAX_HELD_BYTES = 64 * 1024 * 1024
MAX_READS_AT_ONCE = 24
BUSY = "The node is too busy. Try again shortly"


class Member(Protocol):
    def drop(self, status: int, detail: str) -> None:
        """End the connection at once, saying why if a request is on its way."""


class Crowd:
    def __init__(self, room: int) -> None:
        self._room = room
        self._room_for_work = room - room // 8
        self._members: set[Member] = set()
        self._deadlines: dict[Member, float] = {}  # Of those waited on, the longest first.
        self._held: dict[Member, int] = {}  # The longest first.
        self._held_in_all = 0
        self._shed = 0  # Bytes of those dropped since a connection last ended, which is when memory is freed.
        self._readers = asyncio.Semaphore(MAX_READS_AT_ONCE)

    def admit(self, member: Member, seconds: float) -> None:
        if len(self._members) >= self._room:
            self._drop(next(iter(self._deadlines)), 503, BUSY)
        self._members.add(member)
        self.wait_on(member, seconds)

    def forget(self, member: Member) -> None:
        """Its connection has ended."""
        self._remove(member)
        self._shed = 0

    def wait_on(self, member: Member, seconds: float) -> None:
        if member in self._members:
            self._deadlines.pop(member, None)
            self._deadlines[member] = time.monotonic() + seconds

    def work_for(self, member: Member) -> bool:
        """Whether there are so many callers that a read must be made `in_turn`."""
        callers = len(self._members)
        if member not in self._members or callers - len(self._deadlines) >= self._room_for_work:
            raise Unavailable(BUSY)
        self._deadlines.pop(member, None)
        return callers > 2 * MAX_READS_AT_ONCE

    async def in_turn[Reply](self, read: Callable[[], Awaitable[Reply]]) -> Reply:
        """A reply takes memory before it is counted, and one turn of the event loop could make thousands."""
        async with self._readers:
            while self._shed > MAX_HELD_BYTES // 4:
                await asyncio.sleep(0)
            return await read()

    def require_room_to_linger(self) -> None:
        """Long-polls are refused first, so that they never take the places of other requests."""
        if len(self._members) - len(self._deadlines) > self._room // 2:
            raise Unavailable(BUSY)

    def hold(self, member: Member, size: int) -> None:
        """Note that at least `size` bytes are held for `member`, until it is released or gone."""
        if member in self._members and size > (before := self._held.get(member, 0)):
            self._held[member] = size
            self._held_in_all += size - before
        while self._held_in_all > MAX_HELD_BYTES:
            longest, held = next(iter(self._held.items()))
            self._shed += held
            self._drop(longest, 503, BUSY)

    def release(self, member: Member) -> None:
        self._held_in_all -= self._held.pop(member, 0)

    def drop_the_late(self) -> None:
        now = time.monotonic()
        for member in [member for member, deadline in self._deadlines.items() if deadline <= now]:
            self._drop(member, 408, "The request took too long to arrive")

    def drop_all(self) -> None:
        for member in list(self._members):
            self._drop(member, 503, "The node is stopping. Try again shortly")

    def _drop(self, member: Member, status: int, detail: str) -> None:
        self._remove(member)
        member.drop(status, detail)

    def _remove(self, member: Member) -> None:
        self.release(member)
        self._members.discard(member)
        self._deadlines.pop(member, None)
