"""How servers on one PostgreSQL come to sign with the same key.

The key is in the database only under AES-GCM, with a secret that the servers share and the database
never sees. Whoever makes a new key seals it in the same transaction. Every process that follows the change
unseals it into its own home folder, and destroys the keys that it replaces.
"""

import secrets
from base64 import b64decode, b64encode
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from cqnode.node.files import write_secret
from cqnode.node.home import Home, read_key
from cqnode.node.identity import Identity
from cqnode.node.settings import Settings
from cqnode.node.store.facts import HomeFacts
from cqnode.node.store.store import Tables
from cqnode.schema.errors import Conflict

_NONCE_BYTES = 12


class Sealer:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._setting = settings.database_secret

    def _is_given(self) -> bool:
        return self._setting is not None or self._home.database_secret.exists()

    @cached_property
    def _cipher(self) -> AESGCM:
        if not self._is_given():
            write_secret(self._home.database_secret, f"{secrets.token_urlsafe(32)}\n".encode())
        secret = (
            self._setting.get_secret_value()
            if self._setting
            else self._home.database_secret.read_text(encoding="utf-8-sig")
        )
        return AESGCM(HKDF(SHA256(), 32, None, b"cqnode signing key").derive(secret.strip().encode()))

    def sealed(self, facts: HomeFacts) -> HomeFacts:
        nonce, key = secrets.token_bytes(_NONCE_BYTES), read_key(self._home.node_key(facts.key))
        sealed = nonce + self._cipher.encrypt(nonce, key.to_pem(), key.id.encode())
        return facts._replace(sealed_key=f"{key.id} {b64encode(sealed).decode()}")

    async def seal_new_key(self, tables: Tables) -> None:
        facts = await tables.facts.get()
        if facts.key and not facts.sealed_key.startswith(f"{facts.key} "):
            await tables.facts.put(self.sealed(facts))

    def unseal(self, identity: Identity) -> None:
        facts, trust = identity.facts, identity.trust
        if not facts.key:
            return
        pem = self._open(facts)
        if not self._home.node_key(facts.key).exists():
            write_secret(self._home.node_key(facts.key), pem)
        # Only earlier ones: another process on this home may be in the middle of certifying the next.
        current = trust.certificates[trust.us, facts.key]
        for key in trust.keys_of(trust.us, facts.node):
            if trust.certificates[trust.us, key].time < current.time:
                self._home.node_key(key).unlink(missing_ok=True)

    def _open(self, facts: HomeFacts) -> bytes:
        remedy = (
            "Give it the same database_secret as the node's other servers or, if they have none, "
            f"copy their keys/{self._home.database_secret.name} into {self._home.keys}"
        )
        if not self._is_given():
            raise Conflict(f"The database holds a node, and this home lacks the secret to its key. {remedy}")
        sealed = b64decode(facts.sealed_key.partition(" ")[2])
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], facts.key.encode())
        except InvalidTag:
            raise Conflict(f"This home's secret does not open the node's key. {remedy}") from None
