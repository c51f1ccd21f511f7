"""The calls that a laptop makes to a cqnode, or to any other cq server."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import ValidationError

from cqnode.discovery.transport import Endpoint, Reply, Transport
from cqnode.node.knowledge.provenance import Provenance
from cqnode.node.laptop.connection import Target
from cqnode.node.laptop.replies import KeyRefused, adapter, read, read_stats, read_unit, read_units
from cqnode.schema.errors import Invalid, NotFound, RemoteError
from cqnode.schema.fields import new_id, new_unit_id
from cqnode.schema.lessons import Query
from cqnode.schema.replies import KnowledgeUnit, Stats
from cqnode.sync import outbox
from cqnode.sync.hello import HELLO_PATH, Hello, Proof
from cqnode.sync.outbox import Kind, Parcel, Receipt, Verdict

_MAX_URL_TEXT_BYTES = 6000  # Servers and proxies commonly refuse a request line over 8 KiB.
_VOTE_PATHS = {Kind.CONFIRM: "confirmations", Kind.FLAG: "flags"}


class Recipient(NamedTuple):
    """A cqnode that has proved who it is, and our account there."""

    hello: Hello
    account: str

    @property
    def id(self) -> str:
        return f"{self.hello.org} {self.hello.node} {self.account}"


def _fit_for_a_url(text: str) -> str:
    while len(quote(text)) > _MAX_URL_TEXT_BYTES:
        kept = len(text) * 2 // 5
        text = f"{text[:kept]} {text[-kept:]}"
    return text


class Remote(NamedTuple):
    transport: Transport
    target: Target
    api: Endpoint
    timeout_seconds: float

    async def _send(self, method: str, path: str, token: str | None, **more: Any) -> Reply:
        return await self.transport.call(
            method, self.api, path, timeout_seconds=self.timeout_seconds, token=token, **more
        )

    async def _call[Result](
        self, method: str, path: str, parse: Callable[[Any], Result], **more: Any
    ) -> Result:
        url, key = self.target.url, self.target.key
        reply = await self._send(method, path, key, **more)
        if reply.status == 401:
            raise KeyRefused(url, bool(key), reply.headers.get("Cqnode-Credential"))
        return read(reply, url, parse)

    async def identify(self) -> Recipient | None:
        """Who would get what we send. None for a cq server that is not a cqnode, and so cannot say."""
        nonce, url = new_id(), self.target.url
        reply = await self._send("GET", HELLO_PATH, None, params={"nonce": nonce})
        try:
            if reply.status in (401, 403, 404, 405):
                health = await self._send("GET", "/health", None)
                if health.status == 404:
                    raise RemoteError(f"no cq node is at {url}: give its address without /api/v1 or a page")
                read(health, url, lambda health: health["status"])
                return None
            hello, _ = read(reply, url, Proof.model_validate).check(nonce)
            account = await self._call("GET", outbox.ACCOUNT_PATH, outbox.Account.model_validate)
        except (Invalid, NotFound, ValidationError) as error:
            raise RemoteError(f"{url} did not answer as a cq node does ({error})") from None
        return Recipient(hello, account.name)

    async def check_key(self) -> None:
        """cq's own routes look at a key only for a write, so this votes on a unit that cannot exist."""
        await self.deliver_one(Parcel(key=new_id(), kind=Kind.CONFIRM, unit_id=new_unit_id(), body={}))

    async def query(self, asked: Query) -> tuple[list[KnowledgeUnit], int]:
        """Also gives how many units could not be read."""
        params = asked.model_dump(exclude={"text"}) | {"q": _fit_for_a_url(asked.text)}
        given = {name: value for name, value in params.items() if value}
        return await self._call("GET", "/knowledge", lambda reply: read_units(reply["data"]), params=given)

    async def stats(self) -> Stats:
        return await self._call("GET", "/knowledge/stats", read_stats)

    async def get(self, unit_id: str) -> KnowledgeUnit:
        return await self._look_up(f"/knowledge/{unit_id}", read_unit)

    async def provenance(self, unit_id: str) -> Provenance:
        parse: Callable[[Any], Provenance] = adapter(Provenance).validate_python
        return await self._look_up(f"/knowledge/{unit_id}/provenance", parse)

    async def _look_up[Result](self, path: str, parse: Callable[[Any], Result]) -> Result:
        try:
            return await self._call("GET", path, parse)
        except NotFound:
            if await self.identify():
                raise
            raise NotFound(f"{self.target.url} is not a cqnode, so it cannot look a unit up by id") from None

    async def deliver(self, parcels: list[Parcel]) -> list[Receipt]:
        def parse(reply: Any) -> list[Receipt]:
            receipts = outbox.Receipts.model_validate(reply).receipts
            if [receipt.key for receipt in receipts] != [parcel.key for parcel in parcels]:
                raise ValueError("the receipts are for other entries")
            for receipt in receipts:
                if not receipt.status >= 400:
                    read_unit(receipt.unit or {})
            return receipts

        return await self._call("POST", outbox.DELIVERIES_PATH, parse, body=outbox.Delivery(parcels=parcels))

    async def deliver_one(self, parcel: Parcel) -> Receipt:
        """By cq's own routes. The key is sent for the sake of a server that honours it."""
        path = "" if parcel.kind is Kind.PROPOSE else f"/{parcel.unit_id}/{_VOTE_PATHS[parcel.kind]}"
        headers = {"Idempotency-Key": parcel.key}
        try:
            unit = await self._call(
                "POST", f"/knowledge{path}", read_unit, body=parcel.body or None, headers=headers
            )
        except (Invalid, NotFound) as error:
            return Receipt(
                key=parcel.key, status=404 if isinstance(error, NotFound) else 422, detail=str(error)
            )
        return Receipt(key=parcel.key, status=201, unit=dict(unit))

    async def verdicts(self, unit_ids: list[str]) -> dict[str, Verdict]:
        body = outbox.VerdictRequest(unit_ids=unit_ids)
        return (
            await self._call("POST", outbox.VERDICTS_PATH, outbox.Verdicts.model_validate, body=body)
        ).verdicts
