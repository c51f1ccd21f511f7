"""What this machine does with no cqnode in the way."""

import socket
import sqlite3
import sys
from contextlib import closing, contextmanager

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import HERE, Target, free_port, median_ms, running, wait_for

RECORD = b"x" * 900


def per_second(work, times=200):
    return times * 1000 / median_ms(lambda: [work() for _ in range(times)])


def signatures_per_second():
    key = Ed25519PrivateKey.generate()
    return per_second(lambda: key.sign(RECORD))


def verifications_per_second():
    key = Ed25519PrivateKey.generate()
    public, signature = key.public_key(), key.sign(RECORD)
    return per_second(lambda: public.verify(signature, RECORD))


def commits_per_second(folder):
    with closing(sqlite3.connect(folder / "baseline.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS rows (body)"
        )
        return per_second(lambda: database.execute("INSERT INTO rows VALUES (?)", [RECORD]))


@contextmanager
def bare_server():
    port = free_port()
    with running([sys.executable, HERE / "bare.py", str(port)]):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, seconds=30)
        yield Target(f"http://127.0.0.1:{port}")
