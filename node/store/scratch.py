"""A mapping that is kept on disk, for work whose memory must not grow with its input."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from cqnode.schema.errors import Unavailable


class Scratch:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get(self, key: str) -> str | None:
        row = self._database.execute("SELECT value FROM pairs WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def put(self, key: str, value: str = "") -> None:
        self._database.execute("INSERT OR REPLACE INTO pairs VALUES (?, ?)", (key, value))


@contextmanager
def scratch() -> Iterator[Scratch]:
    """SQLite makes a file for it only once its cache is full, and deletes that afterwards."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute("CREATE TABLE pairs (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID")
            yield Scratch(database)
    except sqlite3.OperationalError as error:
        raise Unavailable(f"Cannot use a temporary file: {error}. Set TMPDIR to a folder with room") from None
