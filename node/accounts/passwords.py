"""Password hashes. They are made one at a time, off the event loop, so a burst of logins starves nobody."""

import asyncio
import re
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import argon2

from cqnode.schema.errors import Invalid, Unavailable

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024
MAX_WAITING_HASHES = 64
# What a cq server stores. It uses cost 12; one above 15 would hold up everybody's login for seconds.
BCRYPT_HASH = re.compile(r"\$2[aby]\$(0[4-9]|1[0-5])\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")
_BCRYPT_BYTES = 72


_HASHER = argon2.PasswordHasher(
    time_cost=2, memory_cost=19 * 1024, parallelism=1
)  # OWASP's Argon2id figures.
_WORKER = ThreadPoolExecutor(max_workers=1, thread_name_prefix="passwords")
_places = asyncio.Semaphore(MAX_WAITING_HASHES)


async def _in_turn[Result](work: Callable[[], Result]) -> Result:
    if _places.locked():
        raise Unavailable("Too many people are signing in at once. Try again shortly")
    async with _places:
        return await asyncio.get_running_loop().run_in_executor(_WORKER, work)


def _normalised(password: str) -> str:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFC", password)


async def hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise Invalid(f"A password must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters")
    return await _in_turn(lambda: _HASHER.hash(_normalised(password)))


def _matches_bcrypt(password: str, password_hash: str) -> bool:
    """cq hashed the password as it was typed, and bcrypt before 5.0 silently cut a long one short."""
    import bcrypt

    return bcrypt.checkpw(password.encode()[:_BCRYPT_BYTES], password_hash.encode())


async def matches(password: str, password_hash: str | None) -> bool:
    """With no hash it takes as long to say no, so that the time does not tell which users exist."""

    def check() -> bool:
        if password_hash is None:
            _HASHER.hash(password)
            return False
        if BCRYPT_HASH.fullmatch(password_hash):
            return _matches_bcrypt(password, password_hash)
        try:
            return _HASHER.verify(password_hash, _normalised(password))
        except argon2.exceptions.VerificationError:
            return False

    return await _in_turn(check)
