"""Who is asking. Operations check roles; edges only establish the caller."""

from dataclasses import dataclass
from enum import StrEnum

from cqnode.schema.errors import Forbidden
from cqnode.sync.audience import Audience


class Role(StrEnum):
    """Each may do all that the earlier ones may."""

    MEMBER = "member"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class Scope(StrEnum):
    """What a credential is for. They are not interchangeable."""

    KEY = "key"
    SESSION = "session"
    FEED = "feed"
    FIRST_START = "first-start"
    TERMINAL = "terminal"


_RANKS = {None: -1} | {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    audience: Audience
    role: Role | None = None
    scope: Scope | None = None
    id: str = ""  # Of the user or, with a feed token, of the peer.
    credential_id: str = ""

    def has(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise Forbidden(f"This needs the {role} role. An admin of the node can grant it")


# Whoever can open the home folder. No user's name has brackets.
OPERATOR = Caller("(operator)", Audience.MACHINE, Role.ADMIN)
