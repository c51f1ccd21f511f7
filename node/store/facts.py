"""What a home folder records about itself."""

from typing import NamedTuple

from cqnode.node.store.sequence import Topic
from cqnode.node.store.table import Table, overwriting


class HomeFacts(NamedTuple):
    """Each is empty until it is known."""

    organisation: str = ""
    node: str = ""  # The node's id, which is its first key. Only a node's home has one.
    key: str = ""  # The key that it signs with now.
    name: str = ""
    url: str = ""
    pin: str = ""
    sealed_key: str = ""  # The secret of `key`, encrypted. Only a shared database has it.


class Facts(Table):
    async def get(self) -> HomeFacts:
        return HomeFacts(**dict(await self._db.run("SELECT name, value FROM facts")))

    async def put(self, facts: HomeFacts) -> None:
        self._changes.take(Topic.TRUST)
        await self._db.insert("facts", [*facts._asdict().items()], overwriting(["value"], key="name"))
