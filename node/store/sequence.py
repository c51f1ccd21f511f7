"""The change sequence: every change takes its next number, in commit order."""

from enum import StrEnum

from cqnode.node.store.connection import Connection


class Topic(StrEnum):
    """What a change was about. Followers hear of topics in this order."""

    TRUST = "trust"
    WORDS = "words"
    UNITS = "units"
    ACCOUNTS = "accounts"
    PEERS = "peers"
    RECORDS = "records"
    HISTORY = "history"
    VECTORS = "vectors"
    OUTBOX = "outbox"


class Changes:
    """What one transaction has changed. `before` is the last number on each topic when it began."""

    def __init__(self, before: dict[str, int]) -> None:
        self.before = before
        self.after: dict[str, int] = {}
        self.erased_text = False
        self._last = max(before.values(), default=0)

    def take(self, topic: Topic) -> int:
        self._last += 1
        self.after[topic] = self._last
        return self._last


async def read_positions(connection: Connection) -> dict[str, int]:
    return dict(await connection.run("SELECT name, seq FROM topics"))


async def write_positions(connection: Connection, changes: Changes) -> None:
    await connection.insert(
        "topics", [*changes.after.items()], "ON CONFLICT (name) DO UPDATE SET seq = excluded.seq"
    )
