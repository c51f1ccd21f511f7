"""What the index holds, and its stored form, which loads many times faster than the index is built."""

from array import array
from base64 import b64decode, b64encode
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from pydantic_core import from_json, to_json
from pyroaring import BitMap


def _column() -> array[int]:
    return array("q", [0])


@dataclass(slots=True)
class Contents:
    seq: int = 0
    # How far in the sequence words must be indexed for a query. Votes and proposals do not move it.
    newest_served_text: int = 0
    fields: dict[str, dict[str, BitMap]] = field(default_factory=lambda: defaultdict(dict))
    # By slot. No unit has slot 0.
    ids: list[str] = field(default_factory=lambda: [""])
    marks: list[str] = field(default_factory=lambda: [""])
    seqs: array[int] = field(default_factory=_column)
    confirmed_at: array[int] = field(default_factory=_column)
    text_ids: array[int] = field(default_factory=_column)

    def make_room(self, slot: int) -> None:
        missing = slot + 1 - len(self.ids)
        self.ids += [""] * missing
        self.marks += [""] * missing
        for column in (self.seqs, self.confirmed_at, self.text_ids):
            column.extend([0] * missing)

    def dump(self) -> bytes:
        """A line of JSON, a line of ids, and then the columns of numbers."""
        places = {marks: place for place, marks in enumerate(dict.fromkeys(self.marks))}
        fields = {
            name: {value: b64encode(slots.serialize()) for value, slots in bitmaps.items()}
            for name, bitmaps in self.fields.items()
        }
        head = to_json([self.seq, self.newest_served_text, list(places), fields])
        columns = (
            array("q", map(places.__getitem__, self.marks)) + self.seqs + self.confirmed_at + self.text_ids
        )
        return b"\n".join([head, " ".join(self.ids).encode(), columns.tobytes()])

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        head, all_ids, all_columns = dumped.split(b"\n", 2)
        seq, newest_served_text, distinct_marks, stored_fields = from_json(head)
        fields: dict[str, dict[str, BitMap]] = defaultdict(dict)
        for name, bitmaps in stored_fields.items():
            fields[name] = {value: BitMap.deserialize(b64decode(slots)) for value, slots in bitmaps.items()}
        ids, numbers = all_ids.decode().split(" "), array("q", all_columns)
        places, *columns = [numbers[start : start + len(ids)] for start in range(0, len(numbers), len(ids))]
        return cls(
            seq, newest_served_text, fields, ids, list(map(distinct_marks.__getitem__, places)), *columns
        )
