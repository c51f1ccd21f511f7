"""Which node a laptop talks to, and with which key."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, Self

from pydantic import Field, ValidationError

from cqnode.discovery.addresses import NodeUrl
from cqnode.discovery.pins import Pin
from cqnode.node.files import write_secret
from cqnode.node.home import Home
from cqnode.schema.errors import Invalid, explain
from cqnode.schema.fields import TRIMMED, Model

if TYPE_CHECKING:
    from cqnode.discovery.transport import Endpoint, Transport


class Target(Model):
    """`connection.json` holds one."""

    saved_by: ClassVar[str] = "cqnode connect"

    url: NodeUrl
    key: Annotated[str, TRIMMED, Field(pattern=r"^[\x21-\x7e]*$", repr=False)] = ""
    pin: Pin | None = None

    @classmethod
    def of(cls, url: str, key: str = "", pin: str | None = None) -> Self:
        try:
            return cls(url=url, key=key, pin=pin)
        except ValidationError as error:
            causes = {
                "url": "The node's address must be a plain http or https URL, such as https://cq.example.com",
                "key": "The API key holds spaces or other characters that no key has. Copy it again",
                "pin": "The pin must be sha256// and 44 characters, as `cqnode doctor` shows it on the node",
            }
            raise Invalid(causes[str(error.errors()[0]["loc"][0])]) from None

    @staticmethod
    def path(home: Home) -> Path:
        return home.connection

    @classmethod
    def saved(cls, home: Home) -> Self | None:
        path = cls.path(home)
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig", errors="replace"))
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise Invalid(f"{path} is damaged ({explain(error)}). Run `{cls.saved_by}` again") from None

    def save(self, home: Home) -> None:
        home.prepare()
        write_secret(self.path(home), self.model_dump_json(exclude_none=True).encode())

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.url} {self.key}".encode()).hexdigest()[:32]

    async def api(self, transport: Transport, home: Home, timeout_seconds: float) -> Endpoint:
        from cqnode.discovery.resolve import resolve
        from cqnode.discovery.transport import Endpoint

        node = Endpoint(self.url, self.pin)
        document = await resolve(transport, node, home.path / "discovery", timeout_seconds)
        return node._replace(url=document.api_base_url)


class Choice(NamedTuple):
    """What the caller asked for, or else what cq's variables say."""

    addr: str
    key: str
    timeout_seconds: float | None

    @classmethod
    def of(
        cls, addr: str | None = None, key: str | None = None, timeout_seconds: float | None = None
    ) -> Self:
        patience = os.environ.get("CQ_TIMEOUT", "").strip()
        seconds = int(patience[:9]) if patience.isdecimal() else 0  # cq ignores a bad one too.
        return cls(
            (os.environ.get("CQ_ADDR", "") if addr is None else addr).strip(),
            (os.environ.get("CQ_API_KEY", "") if key is None else key).strip(),
            timeout_seconds or seconds or None,
        )

    def target(self, home: Home) -> Target | None:
        """The saved key goes to the saved address and no other."""
        saved = Target.saved(home)
        asked = Target.of(self.addr, self.key) if self.addr else None
        if saved and (asked is None or asked.url == saved.url):
            return Target.of(saved.url, self.key or saved.key, saved.pin)
        return asked
