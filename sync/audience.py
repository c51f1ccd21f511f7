"""Who may see what. Units, counts, search and feeds all ask `may_see`."""

from enum import IntEnum

from cqnode.schema.lessons import Tier


class Audience(IntEnum):
    PUBLIC = 0  # Partners and anonymous callers.
    ORGANISATION = 1  # The organisation's accounts, offices and laptops.
    MACHINE = 2  # Commands and agents that open the home folder themselves.


_NEEDED = {Tier.PUBLIC: Audience.PUBLIC, Tier.PRIVATE: Audience.ORGANISATION, Tier.LOCAL: Audience.MACHINE}


def may_see(audience: Audience, tier: Tier) -> bool:
    return audience >= _NEEDED[tier]
