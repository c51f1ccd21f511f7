"""Pulling a feed. Each page is verified, then committed together with its cursor."""

import asyncio
import logging
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple, Protocol

from cqnode.discovery.addresses import API_PATH, is_loopback
from cqnode.discovery.transport import Endpoint, Reply, Transport
from cqnode.schema.errors import CqnodeError, RemoteError
from cqnode.sync.admission import Interest, Verified
from cqnode.sync.feed import (
    FEED_PATH,
    MAX_ORGANISATIONS,
    MAX_PAGE_RECORDS,
    MAX_WAIT_SECONDS,
    FeedRequest,
    Page,
    selection_of,
)
from cqnode.sync.hello import greet
from cqnode.sync.position import Position
from cqnode.sync.records import Signed
from cqnode.sync.trust import Trust

FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 60
PAGE_TIMEOUT_SECONDS = 30
MAX_HINTS = 8
_RECORDS_FOR_ALL = 8000
_SMALLEST_PAGE_RECORDS = 50
_ALWAYS_NAMED = 16  # So few organisations are cheaper to send each time than to have remembered.

log = logging.getLogger(__name__)


class Pulled(NamedTuple):
    """The last page that was committed."""

    offered: int
    verified: Verified
    is_end: bool


class Sink(Protocol):
    """Where one source's records go."""

    async def position(self) -> Position:
        """What to ask for now, and from where."""

    async def verify(self, lines: Sequence[bytes], interest: Interest) -> Verified: ...

    async def commit(self, verified: Verified, reached: Position) -> None: ...


class Source(NamedTuple):
    org: str
    node: str
    token: str
    endpoint: Endpoint | None


class Watcher(Protocol):
    """What the puller needs of the node that runs it."""

    def trust(self) -> Trust: ...

    def own_url(self) -> str | None: ...

    async def source(self) -> Source: ...

    async def records_held(self) -> int: ...

    async def hints(self) -> Sequence[str]:
        """Other addresses at which the source may be. Anyone can suggest one."""

    async def reached(self, endpoint: Endpoint, name: str) -> None: ...

    async def failed(self, error: str) -> None: ...


async def pull_page(
    transport: Transport,
    api: Endpoint,
    token: str,
    sink: Sink,
    wait_seconds: float = 0,
    own_url: str | None = None,
    page_records: int = MAX_PAGE_RECORDS,
) -> Pulled:
    """Pull and commit a page, and any full ones that follow it."""

    async def ask(request: FeedRequest) -> Reply:
        limit = request.wait_seconds + PAGE_TIMEOUT_SECONDS
        return await transport.call("POST", api, FEED_PATH, token=token, body=request, timeout_seconds=limit)

    async def fetch(position: Position, wait_seconds: float) -> tuple[Page, Verified]:
        cursor, interest = position.cursor, position.asking
        wanted, former = (sorted(some)[:MAX_ORGANISATIONS] for some in (interest.wanted, interest.former))
        request = FeedRequest(
            cursor=cursor,
            until=position.parked_cursor,
            limit=page_records,
            wait_seconds=wait_seconds,
            url=own_url,
        )
        reply = None
        if len(wanted) + len(former) > _ALWAYS_NAMED:
            reply = await ask(request.model_copy(update={"selection": selection_of(wanted, former)}))
        if reply is None or reply.status == HTTPStatus.CONFLICT:
            reply = await ask(request.model_copy(update={"organisations": wanted, "former": former}))
        page = Page.read(reply.accepted())
        if page.lines and page.cursor == cursor:
            raise RemoteError("the feed sends records, and its cursor does not advance")
        return page, await sink.verify(page.lines, interest)

    position = await sink.position()
    page, verified = await fetch(position, 0 if position.newcomers else wait_seconds)
    while len(verified.records) > MAX_PAGE_RECORDS // 4:  # Far behind, so fetch the next while storing this.
        position = position.after(page)
        following = asyncio.create_task(fetch(position, 0))
        try:
            await sink.commit(verified, position)
            if await sink.position() != position:  # What it brought has changed what we ask for.
                return Pulled(len(page.lines), verified, is_end=False)
            page, verified = await following
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
    await sink.commit(verified, position.after(page))
    return Pulled(len(page.lines), verified, is_end=not page.lines and not position.newcomers)


def page_records_among(pullers: int) -> int:
    """They can all be far behind at once, each with a page or two in memory."""
    return min(max(_RECORDS_FOR_ALL // pullers, _SMALLEST_PAGE_RECORDS), MAX_PAGE_RECORDS)


class Puller:
    """Follows one peer for as long as it runs. A failure delays this peer and no other."""

    def __init__(self, transport: Transport, sink: Sink, watcher: Watcher, page_records: int) -> None:
        self._transport = transport
        self._sink = sink
        self._watcher = watcher
        self._page_records = page_records
        self._retry_seconds = FIRST_RETRY_SECONDS

    async def run(self) -> None:
        while True:
            try:
                await self._follow()
            except CqnodeError as error:
                await self._watcher.failed(str(error))
            except Exception as error:
                log.exception("pulling failed unexpectedly")
                await self._watcher.failed(f"unexpected {type(error).__name__}: see the node's log")
            await asyncio.sleep(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    async def _follow(self) -> None:
        source = await self._watcher.source()
        api = await self._locate(source)
        clock = asyncio.get_running_loop().time
        repeats = 0
        while True:
            began = clock()
            offered, verified, is_end = await self._pull(api, source, MAX_WAIT_SECONDS)
            if verified.records or is_end:
                self._retry_seconds = FIRST_RETRY_SECONDS
            # A sound feed offers each record once, and once more if it is restored meanwhile.
            repeats += offered - len(verified.records) - len(verified.refusals)
            if repeats > MAX_PAGE_RECORDS and repeats > 2 * await self._watcher.records_held():
                raise RemoteError("the feed repeats itself without end")
            if is_end or 0 < offered == len(verified.refusals):
                await asyncio.sleep(began + FIRST_RETRY_SECONDS - clock())  # A faulty feed must not spin us.

    async def _pull(self, api: Endpoint, source: Source, wait_seconds: float) -> Pulled:
        own_url, size = self._watcher.own_url(), self._page_records
        return await pull_page(self._transport, api, source.token, self._sink, wait_seconds, own_url, size)

    async def _locate(self, source: Source) -> Endpoint:
        """Try the address we know, then the hints. The first failure is the one worth reporting."""
        failures = []
        if source.endpoint:
            try:
                return await self._connect(source, source.endpoint.url)
            except RemoteError as error:
                failures.append(str(error))
        for url in (await self._watcher.hints())[:MAX_HINTS]:
            try:
                return await self._connect(source, url)
            except RemoteError as error:
                failures.append(f"tried a hint, but {error}")
        raise RemoteError(
            "; ".join(failures[:3]) or "its address is not known yet: it has to serve, and pull from us"
        )

    async def _connect(self, source: Source, url: str) -> Endpoint:
        """The token is first sent once the node has proved who it is, over a channel bound to that proof."""
        hello, certificate = await greet(self._transport, Endpoint(url, unverified=True), source.org)
        if hello.node != source.node:
            raise RemoteError(f"{url} is another node of that organisation")
        trust = self._watcher.trust()
        if certificate.key in trust.revoked:
            raise RemoteError(f"{url} answered with a revoked key, {certificate.record.subject}")
        if source.org == trust.us and certificate.key not in trust.certificates:
            # Two offices that have shut each other out could learn of their new keys in no other way.
            await self._sink.commit(Verified([Signed(*certificate)], []), await self._sink.position())
        if hello.pin and url.startswith("https:"):
            endpoint = Endpoint(url, hello.pin)
        elif source.endpoint and url == source.endpoint.url and not source.endpoint.pin:
            endpoint = source.endpoint
        elif hello.url and (is_loopback(url) or not is_loopback(hello.url)):  # Or that would be this machine.
            endpoint = Endpoint(hello.url, hello.pin)
        else:
            raise RemoteError(f"{url} did not say where it serves. Its admin should set public_url")
        api = endpoint._replace(url=endpoint.url + API_PATH)
        await self._pull(api, source, 0)
        await self._watcher.reached(endpoint, hello.name)
        return api
