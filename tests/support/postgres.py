"""A PostgreSQL of the tests' own, on a socket in a private folder."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.waiting import LIMIT_SECONDS

PASSWORD = "pw-never-shown"
SECRET = "a secret that every server of the node is given"


def _programs():
    """Debian keeps them off the path."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("needs PostgreSQL's server programs: apt-get install postgresql")
    return Path(found).resolve().parent


class Cluster:
    def __init__(self, *options):
        self._options = options
        self._programs = _programs()
        self._numbers = itertools.count(1)
        self.folder = Path(tempfile.mkdtemp(prefix="cqnode-pg-"))  # A socket's path must be short.
        self._account = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self._account["user"] = "nobody"
        self._run("initdb", "--no-sync", "--username=cqnode", "--encoding=UTF8", "--locale=C.UTF-8", "data")
        self.start()

    def _run(self, program, *arguments, check=True):
        """Whatever PG variables the developer has, only this cluster is reached."""
        env = {"PGHOST": str(self.folder), "PGUSER": "cqnode", "PGDATABASE": "postgres"}
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True, **self._account)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def start(self):
        command = [self._programs / "postgres", "-D", "data", "-h", "", "-k", self.folder, *self._options]
        log = self.folder / "log"
        with log.open("a") as output:
            self._process = subprocess.Popen(command, env={}, stderr=output, **self._account)
        deadline = time.monotonic() + LIMIT_SECONDS
        while self._run("pg_isready", check=False).returncode:
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def crash(self):
        """With no checkpoint, so that the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def new_database(self):
        """The URL of an empty database."""
        name = f"node{next(self._numbers)}"
        self._run("createdb", name)
        return f"postgresql://cqnode:{PASSWORD}@/{name}?host={self.folder}&port=5432"

    def sql(self, url, statement):
        return self._run("psql", "--no-psqlrc", "-At", url, "-c", statement).stdout.strip()

    def dump(self, url):
        """Every row, with binary columns legible."""
        return self._run("pg_dump", f"{url}&options=-cbytea_output%3Descape").stdout
