"""Connecting to PostgreSQL, hearing of other servers' commits, and taking turns with them."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable

import asyncpg

from cqnode.node.store.connection import LOCK_TIMEOUT_MS, SOLE_USE_TIMEOUT_MS, Connection, Use, in_use
from cqnode.node.store.postgres.connection import COMMITS_CHANNEL, PostgresConnection, lock_key
from cqnode.node.store.postgres.failures import NAME, explained
from cqnode.schema.errors import Invalid, Unavailable

READERS = 4
HEARTBEAT_SECONDS = 0.5
LEASE_SECONDS = 15  # How long a server that has frozen, or been cut off, keeps its lease.
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 60

_SESSION = {
    "application_name": "cqnode",
    "synchronous_commit": "on",
    "lock_timeout": f"{LOCK_TIMEOUT_MS}ms",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    # Each statement is planned once, perhaps while its tables are empty. It must still use their indexes.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}
_SESSION_FOR = {
    # A server that freezes while it writes must not hold up the others for longer than they wait.
    Use.WRITING: {"idle_in_transaction_session_timeout": f"{LOCK_TIMEOUT_MS * 2 // 3}ms"},
    Use.READING: {"default_transaction_read_only": "on"},
    Use.SOLE: {"lock_timeout": f"{SOLE_USE_TIMEOUT_MS}ms"},
}

log = logging.getLogger(__name__)


async def _announce_use(connection: asyncpg.Connection) -> None:
    await connection.execute(f"SELECT pg_advisory_lock_shared({lock_key('in use')})")


async def _lock_others_out(connection: asyncpg.Connection) -> None:
    try:
        await connection.execute(f"SELECT pg_advisory_lock({lock_key('in use')})")
    except asyncpg.LockNotAvailableError:
        raise in_use(NAME) from None


async def _keep_session(_: object) -> None:
    """By default a pool resets a connection after each use, at the cost of a round trip and its locks."""


async def _first_contact(pool: asyncpg.Pool) -> None:
    try:
        with explained("Check database_url, and that the database is running"):
            encoding = await pool.fetchval("SHOW server_encoding")
    except ValueError, IndexError, OverflowError:  # Their messages can quote the password.
        raise Invalid(
            "database_url is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Percent-encode any of @ : / ? # % in the password"
        ) from None
    if encoding != "UTF8":
        raise Invalid(f"Cannot use {NAME}: its encoding is {encoding}. Create one with --encoding=UTF8")


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = url
        self._process = secrets.token_hex(8)

    @contextlib.asynccontextmanager
    async def connect(self, use: Use) -> AsyncIterator[Connection]:
        pool = await asyncpg.create_pool(
            self._url,
            min_size=0,
            max_size=READERS if use is Use.READING else 1,
            max_queries=2**62,
            max_inactive_connection_lifetime=0,
            init=_lock_others_out if use is Use.SOLE else _announce_use,
            reset=_keep_session,
            timeout=_CONNECT_SECONDS,
            command_timeout=None if use is Use.SOLE else _STATEMENT_SECONDS,
            server_settings=_SESSION | _SESSION_FOR[use],
        )
        try:
            await _first_contact(pool)
            yield PostgresConnection(pool, self._process)
        finally:
            pool.terminate()

    async def _in_session(self, work: Callable[[asyncpg.Connection], Awaitable[None]]) -> None:
        """Run `work` on a connection of its own, and again on a new one whenever that breaks."""
        while True:
            with contextlib.suppress(Unavailable), explained():
                session = await asyncpg.connect(
                    self._url,
                    timeout=_CONNECT_SECONDS,
                    command_timeout=LEASE_SECONDS / 2,
                    server_settings=_SESSION | {"idle_session_timeout": f"{LEASE_SECONDS}s"},
                )
                try:
                    return await work(session)
                finally:
                    session.terminate()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def listen(self, committed: Callable[[], None]) -> None:
        def notified(_session: object, _pid: int, _channel: str, process: object) -> None:
            if process != self._process:
                committed()

        async def listen(session: asyncpg.Connection) -> None:
            await session.add_listener(COMMITS_CHANNEL, notified)
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await session.execute("SELECT 1")

        await self._in_session(listen)

    async def while_leased(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """The lease is a lock that PostgreSQL frees when its holder's session ends."""

        async def hold(session: asyncpg.Connection) -> None:
            # Waiting inside a statement would keep autovacuum from reclaiming anything meanwhile.
            while not await session.fetchval(f"SELECT pg_try_advisory_lock({lock_key(name)})"):
                await asyncio.sleep(HEARTBEAT_SECONDS)
            log.info("this server has the lease on %s", name)
            working = asyncio.ensure_future(work())
            try:
                while not (await asyncio.wait([working], timeout=HEARTBEAT_SECONDS))[0]:
                    await session.execute("SELECT 1")
                working.result()
            finally:
                working.cancel()
                await asyncio.wait([working])

        await self._in_session(hold)
