"""Folding: the spellings of a tag, language, framework or pattern that count as one."""

import re
from functools import lru_cache

SEPARATOR = "-"
_SEPARATORS = re.compile(r"[\s_/-]+")


@lru_cache(maxsize=1 << 16)
def fold(tag: str) -> str:
    """`Connection_Pooling` is `connection-pooling`. Other marks count: `c`, `c++` and `c#` stay apart."""
    return _SEPARATORS.sub(SEPARATOR, tag.strip().lower())
