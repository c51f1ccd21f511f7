"""What became of each row of an import."""

from enum import StrEnum
from typing import NamedTuple

from cqnode.node.store.unit import Unit


class Fate(StrEnum):
    IMPORTED = "imported"
    PRESENT = "already_present"
    RETRACTED = "retracted"  # A unit that was retracted here, or a user who was removed.
    FAILED = "failed"


class Outcome(NamedTuple):
    place: str
    fate: Fate
    unit: Unit | None = None
    remark: str = ""  # Why it failed, or what did not go as asked.
