"""Real SQLite files, used without threads, on a machine whose power can fail before any statement."""

import asyncio
import re
import sqlite3
from contextlib import asynccontextmanager
from itertools import chain
from pathlib import Path

from simulation.determinism import here

_WAITING = re.compile(r"PRAGMA (synchronous|busy_timeout) = (\w+)")


class Handle:
    """Stands in for the store's own. Other tasks run between statements, outside a transaction."""

    def __init__(self, path):
        self.path = Path(path)
        self.raw = sqlite3.connect(path, timeout=0, isolation_level=None)
        self.raw.execute("PRAGMA synchronous = OFF")
        self.syncs_commits = False
        self._machine = here.get()
        self._machine.disk.connections.append(self)

    @classmethod
    @asynccontextmanager
    async def open(cls, path, is_for_many):
        handle = cls(path)
        try:
            yield handle
        finally:
            handle.drop()

    @property
    def in_transaction(self):
        return self.raw is not None and self.raw.in_transaction

    async def run(self, sql, values=()):
        if not self.in_transaction:
            await asyncio.sleep(0)
        self._machine.draw_power()
        if self.raw is None:
            raise asyncio.CancelledError
        # Waiting, for the disk or for a lock that only this thread can release, would gain nothing.
        if setting := _WAITING.match(sql):
            if setting[1] == "synchronous":
                self.syncs_commits = setting[2] in ("FULL", "EXTRA")
            return []
        return self.raw.execute(sql, values).fetchall()

    async def begin_writing(self):
        await self.run("BEGIN IMMEDIATE")

    async def insert(self, into, rows, on_conflict):
        places = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
        await self.run(f"INSERT INTO {into} VALUES {places} {on_conflict}", [*chain.from_iterable(rows)])

    async def scan(self, sql):
        if rows := await self.run(sql):
            yield rows

    def drop(self):
        if self.raw is not None:
            self.raw.close()
            self.raw = None
            self._machine.disk.connections.remove(self)


class Disk:
    def __init__(self, home):
        self._home = home
        self.connections = []

    def rows(self, sql):
        """Read past the product, and without using up the machine's power."""
        connection = next(one for one in self.connections if one.path == self._home.database)
        return connection.raw.execute(sql).fetchall()

    def files(self):
        return {path.name: path.read_bytes() for path in self._home.path.rglob("*") if path.is_file()}

    def lose_power(self):
        """Closing would tidy the files, so they are put back as they were. A log never synced is lost."""
        database = self._home.database
        log = database.with_name(database.name + "-wal")
        is_synced = all(one.syncs_commits or not one.raw.total_changes for one in self.connections)
        image = {path: path.read_bytes() for path in [database, *[log] * is_synced] if path.exists()}
        for connection in list(self.connections):
            connection.drop()
        for path, content in image.items():
            path.write_bytes(content)
