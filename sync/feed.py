"""The feed's wire format. A page is JSON Lines, so that one bad record cannot spoil its neighbours."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self

from pydantic import Field, ValidationError

from cqnode.discovery.addresses import NodeUrl
from cqnode.schema.errors import RemoteError
from cqnode.schema.fields import Model, RandomId
from cqnode.sync.envelope import Envelope
from cqnode.sync.records import digest_of

FEED_PATH = "/federation/feed"
MAX_PAGE_RECORDS = 2000
MAX_PAGE_BYTES = 2 * 1024 * 1024
MAX_WAIT_SECONDS = 50  # Under the minute after which most proxies give up.
MAX_ORGANISATIONS = 4000

_Cursor = Annotated[str, Field(pattern=r"^[\x21-\x7e]{0,128}$")]
_Organisations = Annotated[
    list[Annotated[str, Field(pattern=r"^did:key:[0-9A-Za-z]{1,56}$")]], Field(max_length=MAX_ORGANISATIONS)
]


class FeedRequest(Model):
    organisations: _Organisations | None = Field(None, description="Send every record of these.")
    former: _Organisations = Field([], description="Send only the key records and retractions of these.")
    selection: RandomId | None = Field(None, description="Stands for both lists, as they were last sent.")
    cursor: _Cursor = Field("", description="Where the last page ended. An unknown cursor starts over.")
    until: _Cursor = Field("", description="Send nothing past this cursor, if it is a known one.")
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_RECORDS)] = MAX_PAGE_RECORDS
    wait_seconds: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 0
    url: NodeUrl | None = Field(None, description="Where the puller can now be reached.")


def selection_of(organisations: list[str], former: list[str]) -> str:
    return digest_of(f"{' '.join(organisations)};{' '.join(former)}".encode())


class PageHeader(Model):
    cursor: _Cursor
    records: Annotated[int, Field(ge=0, le=MAX_PAGE_RECORDS)]


def write_page(cursor: str, envelopes: Iterable[Envelope]) -> bytes:
    lines = [envelope.to_json() for envelope in envelopes]
    return b"\n".join([PageHeader(cursor=cursor, records=len(lines)).model_dump_json().encode(), *lines, b""])


class Page(NamedTuple):
    cursor: str
    lines: list[bytes]

    @classmethod
    def read(cls, body: bytes) -> Self:
        first, *lines = body.removesuffix(b"\n").split(b"\n", MAX_PAGE_RECORDS + 1)
        try:
            header = PageHeader.model_validate_json(first)
        except ValidationError:
            raise RemoteError("the reply is not a feed page") from None
        if len(lines) != header.records or not body.endswith(b"\n"):
            raise RemoteError(
                f"the feed page promised {header.records} records, and is cut short or too long"
            )
        return cls(header.cursor, lines)
