"""Times are whole milliseconds since the epoch everywhere but on cq's wire, where they are RFC 3339."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from cqnode.schema.errors import Invalid

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
LATEST_MS = 253_402_214_400_000  # The last day of the year 9999, beyond which RFC 3339 cannot go.

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS_MS = {"s": SECOND_MS, "m": MINUTE_MS, "h": HOUR_MS, "d": DAY_MS}


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@lru_cache(maxsize=16)  # A unit is shown with several times, and they are often one.
def rfc3339(time_ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=time_ms)).isoformat(timespec="milliseconds")[:-6] + "Z"


def to_ms(moment: datetime) -> int:
    """A moment without a zone is in UTC, as cq writes them."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)


def duration_ms(text: str) -> int:
    """Read a duration as cq writes it: digits, then one of s, m, h and d."""
    found = re.fullmatch(r"([0-9]{1,15})([smhd])", text.strip().lower())
    if not found:
        raise Invalid(f"{text[:32]!r} is not a duration: write a whole number and s, m, h or d, such as 30d")
    return int(found[1]) * _UNITS_MS[found[2]]


def duration_text(span_ms: int) -> str:
    unit = next((unit for unit in "dhm" if span_ms and span_ms % _UNITS_MS[unit] == 0), "s")
    return f"{span_ms // _UNITS_MS[unit]}{unit}"
