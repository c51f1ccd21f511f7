"""Starting servers, loading them with wrk, and printing what was measured."""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
COMMAND = str(Path(sys.executable).with_name("cqnode"))
PASSWORD = "benchmark-password"
# Every request is then a real write.
UNCAPPED = {
    "CQNODE_REPEAT_VOTE_WINDOW": "0",
    "CQNODE_MAX_PENDING_PER_ACCOUNT": "10000000",
    "CQNODE_MDNS": "false",
}


def row(work, ours, baseline="", ratio=""):
    print(f"{work:<44}{ours:>24}{baseline:>32}{ratio:>10}", flush=True)


def wait_for(check, seconds=900, pause=0.01):
    """How long it took for `check` to hold. A server that is not up yet counts as not holding."""
    began = time.perf_counter()
    while time.perf_counter() - began < seconds:
        try:
            if check():
                return time.perf_counter() - began
        except OSError:
            pass
        time.sleep(pause)
    raise TimeoutError(f"waited {seconds} s")


def median_ms(work, times=21):
    took = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        took.append(time.perf_counter() - began)
    return statistics.median(took) * 1000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Load(NamedTuple):
    rate: float
    p99_ms: float

    def __str__(self):
        return f"{self.rate:,.0f}/s, p99 {self.p99_ms:,.0f} ms"


class Target:
    """Any cq server, with a key and a session on it."""

    def __init__(self, url):
        self.url = url
        self.key = self.session = None

    def call(self, path, body=None, token=None):
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(
            urllib.request.Request(f"{self.url}/api/v1{path}", data, headers)
        ) as reply:
            return json.load(reply)

    def sign_in(self, username, password):
        self.session = self.call("/auth/login", {"username": username, "password": password})["token"]
        self.key = self.call("/users/me/api-keys", {"name": "benchmark", "ttl": "1d"}, self.session)["token"]

    def load(self, requests, seconds):
        """`requests` are lines for load.lua. Any failed request fails the benchmark."""
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("\n".join(requests))
            file.flush()
            headers = ["-H", f"Authorization: Bearer {self.key}", "-H", "Content-Type: application/json"]
            options = ["-t1", "-c32", f"-d{seconds}s", "--timeout", "120s", "-s", HERE / "load.lua", *headers]
            printed = subprocess.check_output(["wrk", *options, self.url, "--", file.name], text=True)
        rate, p99_ms, failures = map(float, printed.splitlines()[-1].split())
        assert not failures, printed
        return Load(rate, p99_ms)


class Home(Target):
    """A cqnode home folder, and the server on it."""

    def __init__(self, path, database_url=""):
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}")
        self.path = path
        self.environment = (
            os.environ | UNCAPPED | {"CQNODE_HOME": str(path), "CQNODE_DATABASE_URL": database_url}
        )
        self.run("user", "add", "admin", "--role", "admin", "--password-stdin", stdin=PASSWORD)

    def run(self, *arguments, stdin=""):
        done = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.path.parent,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
        )
        if done.returncode and not done.stdout:  # An import of real lessons refuses a few, and goes on.
            raise RuntimeError(done.stderr)
        return done.stdout

    @contextmanager
    def serving(self):
        """Yields the seconds from starting the process to its first answer."""
        command = [COMMAND, "serve", "--port", str(self.port), "--name", self.path.name]
        with (
            self.path.with_suffix(".log").open("a") as log,
            running(command, self.environment, log) as process,
        ):
            self.pid = process.pid
            started = wait_for(lambda: self.call("/knowledge?domains=any"), seconds=120)
            self.sign_in("admin", PASSWORD)
            yield started

    def peak_megabytes(self):
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024

    def is_idle(self):
        """Whether indexing is done: the server used almost no processor for longer than a lull lasts."""

        def ticks():
            return sum(map(int, Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]))

        before = ticks()
        time.sleep(2)
        return ticks() - before <= 8


@contextmanager
def running(command, environment=None, log=None):
    process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def databases(on_postgres):
    """Yields a function that gives the `database_url` of a new, empty database."""
    if not on_postgres:
        yield lambda: ""
        return
    sys.path.append(str(HERE.parent))
    from support.postgres import Cluster

    cluster = Cluster()
    try:
        yield cluster.new_database
    finally:
        cluster.remove()
