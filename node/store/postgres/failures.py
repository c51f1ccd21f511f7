"""PostgreSQL's failures as ours. No message repeats the URL, which holds a password, or a row's values."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from cqnode.schema.errors import Unavailable

NAME = "the PostgreSQL database"
NOTHING_CHANGED = "Nothing was changed"

_OUR_FAULTS = (asyncpg.IntegrityConstraintViolationError, asyncpg.DataError)
_OUTAGES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, OSError):
        # asyncio words these with the address, which the node's callers have no business knowing.
        is_plain = (error.errno or 0) > 0 and not isinstance(error, ssl.SSLError)
        return os.strerror(error.errno or 0) if is_plain else error.strerror or "it cannot be reached"
    return str(error).partition("\n")[0]


@contextmanager
def explained(outcome: str = NOTHING_CHANGED) -> Iterator[None]:
    try:
        yield
    except _OUR_FAULTS:
        raise
    except _OUTAGES as error:
        raise Unavailable(f"Cannot use {NAME}: {_cause(error)}. {outcome}") from error
