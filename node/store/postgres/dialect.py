"""From the store's SQL to PostgreSQL's, so that both engines give the same rows in the same order."""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache

_PHRASES = (
    (r" NOT INDEXED\b| INDEXED BY \w+", ""),
    (r" NOT IN \?", " <> ALL(?)"),
    (r" IN \?", " = ANY(?)"),
    (r" LIKE \?", " ILIKE ? ESCAPE ''"),
    (r"\blower\(\?\)", 'lower(? COLLATE "C")'),
)
_TYPES = (
    (r"\bINTEGER\b", "BIGINT"),
    (r"\bREAL\b", "DOUBLE PRECISION"),
    (r"\bBLOB\b", "BYTEA"),
    (r"\bTEXT\b", 'TEXT COLLATE "C"'),  # As in SQLite: sorted by byte, and only ASCII has case.
    (r" WITHOUT ROWID\b", ""),
)


def _rewritten(sql: str, rules: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        sql = re.sub(pattern, replacement, sql)
    return sql


@lru_cache(maxsize=1024)
def query(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", _rewritten(sql, _PHRASES))


def definition(statement: str) -> str:
    return _rewritten(statement, _TYPES)


def storable(values: Sequence[object]) -> list[object]:
    """PostgreSQL's text cannot hold NUL, and a peer's error message may have one."""
    return [
        value.replace("\0", "\ufffd")
        if type(value) is str
        else storable(value)
        if type(value) is list
        else value
        for value in values
    ]
