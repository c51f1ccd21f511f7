"""Who this home is and whom it trusts, as of one point in the change sequence."""

from functools import cached_property
from typing import Self

from cqnode.node.home import Home, read_key
from cqnode.node.store.facts import HomeFacts
from cqnode.node.store.records import Held
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict
from cqnode.schema.times import now_ms
from cqnode.sync.hello import Hello, Proof
from cqnode.sync.keys import SecretKey
from cqnode.sync.trust import Trust


class Identity:
    def __init__(self, home: Home, facts: HomeFacts, held: list[Held]) -> None:
        self.facts = facts
        self.trust = Trust(facts.organisation, [one.record for one in held])
        self._home = home
        self._held = held

    @classmethod
    async def read(cls, home: Home, tables: Tables) -> Self:
        return cls(home, await tables.facts.get(), await tables.records.on_organisations())

    @property
    def name(self) -> str:
        return self.facts.name or self.trust.name_of(self.trust.us)

    @property
    def can_sign(self) -> bool:
        return self.trust.is_live(self.trust.us, self.facts.key)

    @cached_property
    def key(self) -> SecretKey:
        if not self.facts.key:
            raise Conflict(
                "This home folder is not a node's, so it signs nothing. Choose the node's with --home"
            )
        if not self.can_sign:
            raise Conflict("This node's key was revoked. Give it a new one with `cqnode identity rotate`")
        return read_key(self._home.node_key(self.facts.key))

    def certificate(self, org: str, key: str) -> Held:
        return next(held for held in self._held if held.record is self.trust.certificates[org, key])

    def prove(self, nonce: str, url: str | None = None) -> Proof:
        facts, key = self.facts, self.key
        hello = Hello(
            nonce=nonce,
            org=facts.organisation,
            node=facts.node,
            name=self.name,
            time=now_ms(),
            url=url or facts.url or None,
            pin=facts.pin or None,
        )
        return Proof.of(hello, key, self.certificate(facts.organisation, key.id).envelope)
