"""Who gives way when there are too many callers. No I/O.

A connection is either being worked for, or the node is waiting on it: for a TLS handshake, for a request,
for the rest of one, or for a reply to be read.

Invariants:
- Fewer requests are worked on than there is room for connections, so a newcomer can always be let in,
  in place of the connection that has kept the node waiting longest.
- The bytes held for all connections stay within one budget. One that holds no more than an equal share
  is never dropped to keep it.
"""

import time
from itertools import chain
from typing import Protocol

from cqnode.schema.errors import Unavailable

MAX_CONNECTIONS = 4096
MAX_HELD_BYTES = 128 * 1024 * 1024
SHARE_BYTES = MAX_HELD_BYTES // MAX_CONNECTIONS
BUSY = "The node is too busy. Try again shortly"


class Member(Protocol):
    def drop(self, status: int, detail: str) -> None:
        """End the connection at once, saying why if a request is on its way."""


class Crowd:
    def __init__(self, room: int) -> None:
        self._room = room
        self._room_for_work = room - room // 8
        self._held: dict[Member, int] = {}
        self._held_in_all = 0
        self._deadlines: dict[Member, float] = {}  # Of those waited on, the longest first.

    def admit(self, member: Member, seconds: float) -> None:
        if len(self._held) >= self._room:
            self._drop(next(iter(self._deadlines)), 503, BUSY)
        self._held[member] = 0
        self.wait_on(member, seconds)

    def forget(self, member: Member) -> None:
        self._held_in_all -= self._held.pop(member, 0)
        self._deadlines.pop(member, None)

    def wait_on(self, member: Member, seconds: float) -> None:
        if member in self._held:
            self._deadlines.pop(member, None)
            self._deadlines[member] = time.monotonic() + seconds

    def work_for(self, member: Member) -> None:
        was_dropped = member not in self._held
        if was_dropped or len(self._held) - len(self._deadlines) >= self._room_for_work:
            raise Unavailable(BUSY)
        self._deadlines.pop(member, None)

    def require_room_to_linger(self) -> None:
        """Long-polls are refused first, so that they never take the places of other requests."""
        if len(self._held) - len(self._deadlines) > self._room // 2:
            raise Unavailable(BUSY)

    def hold(self, member: Member, size: int) -> None:
        """Note how many bytes, of request or reply, are now held for `member`."""
        if member in self._held:
            self._held_in_all += size - self._held[member]
            self._held[member] = size
        while self._held_in_all > MAX_HELD_BYTES:
            in_turn = chain(self._deadlines, self._held)
            self._drop(next(one for one in in_turn if self._held[one] > SHARE_BYTES), 503, BUSY)

    def drop_the_late(self) -> None:
        now = time.monotonic()
        for member in [member for member, deadline in self._deadlines.items() if deadline <= now]:
            self._drop(member, 408, "The request took too long to arrive")

    def drop_all(self) -> None:
        for member in list(self._held):
            self._drop(member, 503, "The node is stopping. Try again shortly")

    def _drop(self, member: Member, status: int, detail: str) -> None:
        self.forget(member)
        member.drop(status, detail)
