"""How far a puller has read one feed, and what it must read again when it comes to want more.

Invariant: up to the main cursor, the feed has offered all that `interest` asks for, except of the newcomers.
Those are read alone, from the start, so that trusting one more organisation does not fetch the rest again.
That reading ends at the main cursor, so a newcomer that keeps writing cannot hold the others back.
"""

from functools import cache
from typing import NamedTuple, Self

from pydantic import TypeAdapter, ValidationError

from cqnode.sync.admission import Interest
from cqnode.sync.feed import Page


class Position(NamedTuple):
    cursor: str
    interest: Interest
    newcomers: frozenset[str] = frozenset()
    parked_cursor: str = ""  # The main cursor, while `cursor` is that of the newcomers.

    @classmethod
    def resuming(cls, cursor: str, saved: str | None, interest: Interest) -> Position:
        try:
            earlier = _positions().validate_json(saved or "")._replace(cursor=cursor)
        except ValidationError:  # There is none, or another version saved it.
            return cls("", interest)
        if not _has_no_wider_terms(interest, earlier.interest):
            return cls("", interest)
        had = earlier.interest
        added = (interest.wanted - had.wanted) | (interest.former - had.wanted - had.former)
        if not added:
            return earlier._replace(interest=interest)
        main_cursor = earlier.parked_cursor or cursor
        return cls("", interest, earlier.newcomers | added, main_cursor) if main_cursor else cls("", interest)

    @property
    def saved(self) -> str:
        """All but the cursor, which is stored beside it."""
        return _positions().dump_json(self._replace(cursor="")).decode()

    @property
    def asking(self) -> Interest:
        if not self.newcomers:
            return self.interest
        wanted, former = self.interest.wanted & self.newcomers, self.interest.former & self.newcomers
        return self.interest._replace(wanted=wanted, former=former)

    def after(self, page: Page) -> Self:
        if self.newcomers and not page.lines:
            return type(self)(self.parked_cursor, self.interest)
        return self._replace(cursor=page.cursor)


def _has_no_wider_terms(now: Interest, earlier: Interest) -> bool:
    """Whether we passed over no record, of the organisations that we asked for then, that we want now."""
    return (
        now.cap <= earlier.cap
        and now.signs <= earlier.signs
        and (now.us, now.inside, now.revocations) == (earlier.us, earlier.inside, earlier.revocations)
    )


@cache
def _positions() -> TypeAdapter[Position]:
    return TypeAdapter(Position)
