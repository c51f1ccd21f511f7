"""The nodes we are paired with, and the invites that are still open."""

from typing import Any, NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import RowTable


class Peer(NamedTuple):
    id: str
    org: str
    node: str
    name: str
    paired_at: int
    token: str | None
    url: str | None
    pin: str | None
    hint: str | None = None
    cursor: str = ""
    interest: str | None = None  # The rest of the `Position` that the cursor belongs to.
    received: int = 0
    refused: int = 0
    last_refusal: str | None = None
    last_contact_at: int | None = None
    last_error: str | None = None


class OpenInvite(NamedTuple):
    id: str
    same_org: bool
    root_path: str | None
    inviter: str
    expires_at: int


class Peers(RowTable[Peer]):
    name = "peers"
    row = Peer

    async def all(self) -> list[Peer]:
        return await self._where("TRUE ORDER BY paired_at, id")

    async def update(self, peer_id: str, **changes: Any) -> None:
        """A peer that has been removed stays removed."""
        if peer := await self.get(peer_id):
            await self.put(peer._replace(**changes))

    def announce(self) -> None:
        """Have the running server look again at whom it pulls from."""
        self._changes.take(Topic.PEERS)


class Invites(RowTable[OpenInvite]):
    name = "invites"
    row = OpenInvite

    async def clear(self) -> None:
        await self._db.run("DELETE FROM invites")
