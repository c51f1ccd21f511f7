"""What the store needs of a database engine. Queries and migrations are written once, in SQLite's SQL."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Protocol

from cqnode.schema.errors import Conflict

MIGRATIONS = Path(__file__).with_name("migrations")
LOCK_TIMEOUT_MS = 30_000
SOLE_USE_TIMEOUT_MS = 1000
ROWS_PER_SCAN = 1000


class Use(Enum):
    READING = auto()
    WRITING = auto()
    SOLE = auto()  # Writing, while no other process has the database open.


def in_use(name: object) -> Conflict:
    return Conflict(f"Another process is using {name}. Stop every `cqnode serve` and `cqnode mcp` on it")


class Connection(ABC):
    is_shared: ClassVar[bool]  # Whether what is written leaves this machine.
    name: str

    @abstractmethod
    async def run(self, sql: str, *values: object) -> list[Any]:
        """Run one statement and return its rows, as tuples. A list is bound to `IN ?`."""

    @abstractmethod
    async def insert(self, into: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None: ...

    @abstractmethod
    def scan(self, sql: str) -> AsyncIterator[list[Any]]:
        """The rows of a query, a few at a time. Only within a snapshot or a transaction."""

    @abstractmethod
    def wiped(self, column: str) -> str:
        """An assignment that overwrites a BLOB with as many zeros."""

    @abstractmethod
    def transaction(self) -> AbstractAsyncContextManager[None]:
        """Hold the one lock that every process's writer takes, and commit durably."""

    @abstractmethod
    def snapshot(self) -> AbstractAsyncContextManager[None]:
        """Read the database as of one moment, without holding up writers."""

    @abstractmethod
    async def scrub(self) -> bool:
        """Rid the engine's files of erased text, as far as it can. False if it should be tried again."""

    @abstractmethod
    async def _read_version(self) -> int: ...

    @abstractmethod
    async def _write_version(self, version: int) -> None: ...

    @abstractmethod
    async def _define(self, statement: str) -> None: ...

    async def version(self) -> int:
        """How many migrations have run. A database that is newer than this program is refused."""
        version, newest = await self._read_version(), len(_scripts())
        if version > newest:
            raise Conflict(
                f"Cannot use {self.name}: it has format {version}, and this cqnode reads up to {newest}. "
                "Upgrade cqnode"
            )
        return version

    async def migrate(self) -> None:
        """Run the migrations that are due, all or none."""
        scripts = _scripts()
        if await self.version() == len(scripts):
            return
        async with self.transaction():
            for script in scripts[await self.version() :]:
                for statement in script.read_text(encoding="utf-8").split(";\n"):
                    if statement.strip():
                        await self._define(statement)
            await self._write_version(len(scripts))


def _scripts() -> list[Path]:
    return sorted(MIGRATIONS.glob("*.sql"))


class Database(Protocol):
    def connect(self, use: Use) -> AbstractAsyncContextManager[Connection]: ...

    async def listen(self, committed: Callable[[], None]) -> None:
        """Tell of other processes' commits until cancelled, if the engine can. Some may be missed."""

    async def while_leased(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` on one server at a time. It is cancelled and begun afresh as the lease moves."""
