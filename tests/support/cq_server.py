"""A cq server's database, laid out and filled as that server does it."""

import base64
import hmac
import json
import secrets
import sqlite3
from contextlib import closing

import bcrypt

from support.lessons import lesson

PEPPER = "a pépper"
PROPOSED_AT = "2026-02-01T09:00:00.250000+00:00"
REVIEWED_AT = "2026-02-03T10:30:00+00:00"

_LAYOUT = {
    "knowledge_units": """id TEXT PRIMARY KEY, data TEXT NOT NULL, status TEXT, reviewed_by TEXT,
        reviewed_at TEXT, created_at TEXT, tier TEXT""",
    "users": "id INTEGER PRIMARY KEY, username TEXT UNIQUE, password_hash TEXT, created_at TEXT",
    "api_keys": """id TEXT PRIMARY KEY, user_id INTEGER, name TEXT, labels TEXT, key_prefix TEXT,
        key_hash TEXT, ttl TEXT, expires_at TEXT, created_at TEXT, last_used_at TEXT, revoked_at TEXT""",
}


def unit_id():
    return f"ku_{secrets.token_hex(16)}"


def _literal(value):
    return "NULL" if value is None else "'{}'".format(str(value).replace("'", "''"))


class CqServer:
    def __init__(self):
        self.statements = [f"CREATE TABLE {name} ({columns})" for name, columns in _LAYOUT.items()]
        self._user_ids = {}

    def _insert(self, table, *values):
        self.statements.append(f"INSERT INTO {table} VALUES ({', '.join(map(_literal, values))})")

    def unit(self, status="approved", tier="private", data=None, **fields):
        unit = {"id": unit_id(), "created_by": "author", "superseded_by": None, "extensions": None}
        unit |= lesson(**fields)
        review = (None, None) if status == "pending" else ("moderator", REVIEWED_AT)
        self._insert(
            "knowledge_units", unit["id"], data or json.dumps(unit), status, *review, PROPOSED_AT, tier
        )
        return unit["id"]

    def user(self, name, password="short"):
        """Before version 5, the bcrypt library cut a password to 72 bytes by itself."""
        hashed = bcrypt.hashpw(password.encode()[:72], bcrypt.gensalt(4)).decode() if password else "!"
        self._user_ids[name] = len(self._user_ids) + 1
        self._insert("users", self._user_ids[name], name, hashed, "2026-01-05 08:00:00")

    def key(self, user, expires_at="2999-01-01T00:00:00+00:00", revoked_at=None):
        key_id = secrets.token_hex(16)
        secret = base64.b32encode(secrets.token_bytes(32)).decode().rstrip("=").lower()
        hashed = hmac.new(PEPPER.encode(), secret.encode(), "sha256").hexdigest()
        about = ("laptop", '["ci"]', secret[:8], hashed, "90d", expires_at, PROPOSED_AT, None, revoked_at)
        self._insert("api_keys", key_id, self._user_ids[user], *about)
        return f"cqa.v1.{key_id}.{secret}"

    def script(self):
        return ";\n".join(self.statements)

    def write(self, path):
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {self.script()}; COMMIT")
        return path
