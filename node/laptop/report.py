"""How far an exchange with the node should go, and what it has done so far."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from cqnode.sync.outbox import Receipt

_FAILURES_TOLD = 10


class Reach(Enum):
    """Each includes the steps of those before it."""

    SEND = auto()
    VERDICTS = auto()
    PULL = auto()


@dataclass
class Report:
    pushed: int = 0
    """Proposals that the node acknowledged."""
    votes: int = 0
    """Confirmations and flags that it acknowledged."""
    failures: dict[str, str] = field(default_factory=dict)
    """For each entry that it did not take, why."""
    verdicts: Counter[str] = field(default_factory=Counter)
    """How many proposals were found to be approved, rejected and retracted."""
    pulled: int = 0
    """Records that were new to the replica."""
    refused_records: list[str] = field(default_factory=list)
    """For each record that failed verification, why."""
    error: str | None = None
    """What cut the exchange short. Whatever was not sent is still queued."""
    has_replica: bool = False
    """Whether there was a replica to pull into."""
    warnings: list[str] = field(default_factory=list)
    """What the person should read: refusals, rejections, and entries that wait for another node."""
    receipts: dict[str, Receipt] = field(default_factory=dict, repr=False)
    """Of the entries that the caller was waiting for."""

    def refusals(self) -> list[str]:
        told = [f"{entry} was not taken: {why}" for entry, why in self.failures.items()]
        if more := told[_FAILURES_TOLD:]:
            told[_FAILURES_TOLD:] = [f"Nor were {len(more)} more. See `cqnode outbox list`."]
        if records := self.refused_records:
            told.append(
                f"{len(records)} record(s) from the node were refused, the last because {records[-1]}"
            )
        return told
