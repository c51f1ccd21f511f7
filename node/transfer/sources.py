"""What `import` is given, recognised by its content and opened as rows."""

import io
import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple, cast

from cqnode.node.federation.bundles import is_bundle
from cqnode.node.store import cq_database
from cqnode.node.store.cq_database import POSTGRESQL_SCHEME, SQLITE_HEADER, CqDatabase, open_cq_database
from cqnode.node.transfer.forms import Document, review_of
from cqnode.node.transfer.json_files import read_rows
from cqnode.node.transfer.rows import API_KEY, USER, Row, parse_row
from cqnode.schema.errors import Invalid
from cqnode.schema.lessons import Tier


class Source(NamedTuple):
    name: str  # Never a URL, which may hold a password.
    rows: AsyncIterator[Row]
    size: int | None
    position: Callable[[int], int]  # How much of `size` is read, given the number of rows so far.
    has_reviews: bool = False
    users: Sequence[cq_database.Row] = ()
    api_keys: Sequence[cq_database.Row] = ()
    file: os.stat_result | None = None

    def is_at(self, path: Path) -> bool:
        return self.file is not None and path.exists() and os.path.samestat(self.file, path.stat())

    def with_accounts(self) -> Source:
        """Rows that hold a user or an API key go to those lists, as they are read."""
        accounts = {USER: list(self.users), API_KEY: list(self.api_keys)}

        async def units() -> AsyncIterator[Row]:
            async for row in self.rows:
                if kind := next((one for one in accounts if isinstance(row.document.get(one), dict)), None):
                    accounts[kind].append(row.document[kind])
                else:
                    yield row

        return self._replace(rows=units(), users=accounts[USER], api_keys=accounts[API_KEY])


class Bundle(NamedTuple):
    name: str
    file: io.BufferedReader


@asynccontextmanager
async def open_source(given: str) -> AsyncIterator[Source | Bundle]:
    """`given` is a path, `-` for standard input, or a database's URL as cq takes it."""
    if POSTGRESQL_SCHEME.match(given):
        async with _database("cq", given) as source:
            yield source
        return
    path = Path(given.removeprefix("sqlite:///")).expanduser()
    if "://" in given and not given.startswith("sqlite:///"):
        raise Invalid("The only URLs that can be imported are postgresql:// and sqlite:///")
    name = "stdin" if given == "-" else path.name
    with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if given == "-" else path.open("rb") as file:
        head, status = file.peek(64), os.fstat(file.fileno())
        if is_bundle(head):
            yield Bundle(name, file)
        elif not head.startswith(SQLITE_HEADER):
            size = status.st_size if file.seekable() else None
            yield Source(
                name, _each(read_rows(file)), size, (lambda _: file.tell()) if size else int, file=status
            )
        elif given == "-" or not file.seekable():
            raise Invalid("Give a SQLite database by its path: its latest changes may be in a file beside it")
        else:
            async with _database(name, path) as source:
                yield source._replace(file=status)


async def _each(rows: Iterator[Row]) -> AsyncIterator[Row]:
    for row in rows:
        yield row


@asynccontextmanager
async def _database(name: str, address: Path | str) -> AsyncIterator[Source]:
    async with open_cq_database(address) as database:
        accounts = await database.users(), await database.api_keys()
        yield Source(
            name, _units(database), await database.count_units(), int, database.has_reviews, *accounts
        )


async def _units(database: CqDatabase) -> AsyncIterator[Row]:
    async for stored in database.units():
        columns: Document = {"id": stored["id"]}
        if database.has_reviews:
            columns |= {"tier": stored.get("tier") or Tier.PRIVATE, "review": review_of(stored)}
        elif database.is_local_store:
            columns["tier"] = Tier.LOCAL
        data = stored["data"]
        text = data.decode(errors="surrogateescape") if isinstance(data, bytes) else str(data)
        row = parse_row(f"row {stored['id']}", text, columns)
        row.document.setdefault("tier", Tier.LOCAL)  # cq's default, which its Python client leaves out.
        yield row
