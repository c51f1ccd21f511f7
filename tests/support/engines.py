"""Putting a home folder on either engine, and looking at what the engine holds."""

import sqlite3
import tomllib
from contextlib import closing

from support.nodes import files_holding
from support.postgres import SECRET


class OnSqlite:
    name = "sqlite"

    def settle(self, home):
        """Have `home` use this engine. Gives the settings that say so."""
        return {}

    def sql(self, home, statement):
        with closing(sqlite3.connect(home / "cqnode.db", isolation_level=None)) as database:
            return "\n".join("|".join(map(str, row)) for row in database.execute(statement))

    def holds(self, home, text):
        return bool(files_holding(home, text))

    def contents(self, home):
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


class OnPostgres:
    name = "postgres"

    def __init__(self, cluster):
        self.cluster = cluster

    def settle(self, home, url=None):
        """Through config.toml, so that commands run on the home find the database too."""
        config = home / "config.toml"
        written = config.read_text() if config.exists() else ""
        if "database_url" not in written:
            home.mkdir(parents=True, exist_ok=True)
            url = url or self.cluster.new_database()
            config.write_text(f'database_url = "{url}"\ndatabase_secret = "{SECRET}"\n{written}')
        return {"database_url": self.url(home), "database_secret": SECRET}

    def url(self, home):
        return tomllib.loads((home / "config.toml").read_text())["database_url"]

    def sql(self, home, statement):
        return self.cluster.sql(self.url(home), statement)

    def holds(self, home, text):
        return text in self.cluster.dump(self.url(home)) or bool(files_holding(home, text))

    def contents(self, home):
        """pg_dump fences its output with a random key, on lines that begin with a backslash."""
        return [line for line in self.cluster.dump(self.url(home)).splitlines() if not line.startswith("\\")]
