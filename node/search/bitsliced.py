"""Numbers kept for all units at once: bitmap n holds the slots whose number has bit n set.

One bitmap operation then does a step of arithmetic for every unit, so a common word costs little more
than a rare one.
"""

from collections.abc import Iterator, Sequence

from pyroaring import BitMap


def best_first(slots: BitMap, preferences: Sequence[BitMap]) -> Iterator[BitMap]:
    """Split `slots` into ties. Each preference outweighs all the later ones."""
    waiting = [(slots, 0)] if slots else []
    while waiting:
        tied, start = waiting.pop()
        for place in range(start, len(preferences)):
            if 0 < len(preferred := tied & preferences[place]) < len(tied):
                waiting.append((tied - preferred, place + 1))
                tied = preferred
        yield tied


class Numbers:
    def __init__(self) -> None:
        self._bits: list[BitMap] = []

    def __getitem__(self, slot: int) -> int:
        return sum(1 << bit for bit, slots in enumerate(self._bits) if slot in slots)

    def highest_bits_first(self) -> list[BitMap]:
        return self._bits[::-1]

    def add(self, slots: BitMap, amount: int) -> None:
        for start in range(amount.bit_length()):
            carry, bit = slots if amount >> start & 1 else None, start
            while carry:
                while len(self._bits) <= bit:
                    self._bits.append(BitMap())
                before = self._bits[bit]
                self._bits[bit], carry = before ^ carry, before & carry
                bit += 1

    def add_multiple(self, other: Numbers, factor: int) -> None:
        for bit, slots in enumerate(other._bits):
            self.add(slots, factor << bit)
