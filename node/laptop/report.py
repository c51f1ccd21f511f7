"""What an exchange with the node has done so far."""

from collections import Counter
from dataclasses import dataclass, field

from cqnode.sync.outbox import Receipt


@dataclass
class Report:
    to_send: int = 0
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
    receipts: dict[str, Receipt] = field(default_factory=dict, repr=False)
    """Of the entries that the caller was waiting for."""
