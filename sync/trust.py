"""Whose signatures count: a pure function of the key records and our rulings on organisations."""

from collections import Counter
from collections.abc import Iterable, Sequence

from cqnode.schema.lessons import Tier
from cqnode.schema.tags import fold
from cqnode.sync.records import KeyRecord, Record, Ruling, Verdict


class Trust:
    def __init__(self, us: str, records: Sequence[Record] = ()) -> None:
        self.us = us
        self.certificates: dict[tuple[str, str], KeyRecord] = {}
        self.revoked: set[tuple[str, str]] = set()
        self.key_records: Counter[str] = Counter()
        self.names: dict[str, str] = {}
        self.rulings: dict[str, Ruling] = {}

        keys = (record for record in records if isinstance(record, KeyRecord))
        for key in sorted(keys, key=lambda key: (key.time, key.name, key.node)):
            self.key_records[key.org] += 1
            if key.revoked:
                self.revoked.add((key.org, key.subject))
            else:
                self.certificates[key.org, key.subject] = key
                self.names[key.org] = key.name

        rulings = (record for record in records if isinstance(record, Ruling) and self.vouches_for(record))
        for ruling in sorted(rulings, key=lambda ruling: ruling.precedence):
            if ruling.subject:
                self.rulings[ruling.subject] = ruling

    def is_live(self, org: str, key: str) -> bool:
        return (org, key) in self.certificates and (org, key) not in self.revoked

    def keys_of(self, org: str, node: str) -> list[str]:
        """Every key that the root has certified for one of its nodes, revoked or not."""
        return [key for (of, key), one in self.certificates.items() if (of, one.node) == (org, node)]

    def is_expelled(self, org: str, node: str) -> bool:
        keys = self.keys_of(org, node)
        return bool(keys) and not any(self.is_live(org, key) for key in keys)

    def vouches_for(self, record: Record) -> bool:
        """Whether the record really speaks for its organisation, and was meant for us."""
        is_for_us = record.org == self.us or record.audience is Tier.PUBLIC
        return is_for_us and self.is_live(record.org, record.key)

    def verdict(self, org: str, domains: Iterable[str]) -> Verdict:
        """How we treat what `org` says about a unit with these tags. Trust never passes along."""
        if org == self.us:
            return Verdict.TRUST
        ruling = self.rulings.get(org)
        if ruling is None:
            return Verdict.DISTRUST
        if ruling.domains and set(map(fold, ruling.domains)).isdisjoint(map(fold, domains)):
            return ruling.otherwise or Verdict.DISTRUST
        return ruling.verdict

    def wanted(self) -> set[str]:
        """The organisations whose records we pull. Ours is one, so that a restored node relearns its own."""
        return {self.us} | {
            org
            for org, ruling in self.rulings.items()
            if {ruling.verdict, ruling.otherwise} & {Verdict.TRUST, Verdict.REVIEW}
        }

    def name_of(self, org: str) -> str:
        return self.names.get(org, org)

    def changed_since(self, before: Trust) -> set[str]:
        """The organisations whose records may now count differently."""
        ruled_on = self.rulings.keys() | before.rulings.keys()
        reruled = {org for org in ruled_on if self.rulings.get(org) != before.rulings.get(org)}
        return reruled | {org for org, _ in self.revoked - before.revoked}
