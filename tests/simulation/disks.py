"""Real SQLite files, used without threads, on a machine whose power can fail before any statement."""

import asyncio
import re
import sqlite3
from pathlib import Path

from simulation.determinism import here

_WAITING = re.compile(r"PRAGMA (synchronous|busy_timeout) = (\w+)")


class Connection:
    """What the store uses of aiosqlite. Other tasks run between statements, outside a transaction."""

    def __init__(self, path, **options):
        self.path = Path(path)
        self.raw = sqlite3.connect(path, **options | {"timeout": 0})
        self.raw.execute("PRAGMA synchronous = OFF")
        self.syncs_commits = False
        self._machine = here.get()
        self._machine.disk.connections.append(self)

    @classmethod
    async def open(cls, path, **options):
        return cls(path, **options)

    @property
    def in_transaction(self):
        return self.raw is not None and self.raw.in_transaction

    async def execute_fetchall(self, sql, values=()):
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

    async def execute(self, sql):
        return _Cursor(await self.execute_fetchall(sql))

    async def close(self):
        self.drop()

    def drop(self):
        if self.raw is not None:
            self.raw.close()
            self.raw = None
            self._machine.disk.connections.remove(self)


class _Cursor:
    def __init__(self, rows):
        self._rows = rows

    async def fetchmany(self, count):
        some, self._rows = self._rows[:count], self._rows[count:]
        return some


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
