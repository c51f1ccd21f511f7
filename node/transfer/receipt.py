"""What an import adds up to, as data and as text."""

from collections import Counter
from typing import Any

from cqnode.node.transfer.outcomes import Fate, Outcome
from cqnode.sync.state import Status


class Receipt:
    def __init__(self, dry_run: bool) -> None:
        self.dry_run = dry_run
        self._fates: dict[str, Counter[Fate]] = {"units": Counter()}
        self._states: Counter[str] = Counter()

    def has_failures(self, *kinds: str) -> bool:
        return any(self._fates[kind][Fate.FAILED] for kind in kinds if kind in self._fates)

    def count(self, kind: str, outcome: Outcome) -> None:
        self._fates.setdefault(kind, Counter())[outcome.fate] += 1
        if unit := outcome.unit:
            self._states[unit.tier if unit.status is Status.APPROVED else unit.status] += 1

    def as_data(self) -> dict[str, Any]:
        counts = {kind: {fate.value: fates[fate] for fate in Fate} for kind, fates in self._fates.items()}
        return {**counts.pop("units"), "units": self._states, **counts, "dry_run": self.dry_run}

    def as_text(self) -> str:
        lines = ["Dry run: nothing was changed. This is what would happen."] * self.dry_run
        for kind, fates in self._fates.items():
            counts = [f"{fates[f]} {f.replace('_', ' ')}" for f in Fate if fates[f] or f is Fate.IMPORTED]
            lines.append(f"{'API keys' if kind == 'api_keys' else kind.title()}: {', '.join(counts)}.")
            if kind == "units" and self._states:
                lines[-1] += f" Now {', '.join(f'{n} {state}' for state, n in self._states.items())}."
        return "\n".join(lines)
