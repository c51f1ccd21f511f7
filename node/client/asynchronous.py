"""The client's methods. They check their arguments, and leave the work to a desk."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from cqnode.node.accounts.caller import OPERATOR, Caller
from cqnode.node.client.answers import (
    Answer,
    Connection,
    OutboxEntry,
    Preview,
    Proposed,
    Status,
    Voted,
)
from cqnode.node.client.desk import Desk
from cqnode.node.client.listing import list_outbox
from cqnode.node.client.session import Progress, Session
from cqnode.node.home import Home
from cqnode.node.knowledge import local
from cqnode.node.knowledge.provenance import Provenance
from cqnode.node.laptop import queueing
from cqnode.node.laptop.connection import Choice, Target
from cqnode.node.laptop.report import Reach, Report
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid, NotFound, explain
from cqnode.schema.fields import is_unit_id
from cqnode.schema.lessons import DEFAULT_RESULTS, FlagReason, FlagRequest, Proposal, Query, Tier
from cqnode.schema.replies import KnowledgeUnit


def _checked[Checked: BaseModel](model: type[Checked], **values: object) -> Checked:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise Invalid(explain(error)) from None


def _unit_id(text: str) -> str:
    if not is_unit_id(text := text.strip()):
        raise NotFound("Knowledge unit not found: an id is ku_ and 32 lowercase hex digits")
    return text


def _tier(name: str | None) -> Tier | None:
    try:
        return None if name is None else Tier(name)
    except ValueError:
        raise Invalid(f"tier must be one of {', '.join(Tier)}") from None


def lesson(
    summary: str,
    detail: str,
    action: str,
    domains: Sequence[str],
    *,
    languages: Sequence[str] = (),
    frameworks: Sequence[str] = (),
    pattern: str = "",
    extensions: Mapping[str, Any] | None = None,
) -> Proposal:
    """A lesson to preview or propose. Raises `Invalid` if it breaks one of cq's limits."""
    return _checked(
        Proposal,
        domains=domains,
        insight={"summary": summary, "detail": detail, "action": action},
        context={"languages": languages, "frameworks": frameworks, "pattern": pattern},
        extensions=extensions,
    )


class AsyncClient:
    """Queries, proposals and votes, with or without a node. Open it with `async with`.

    `home`, `addr`, `api_key` and `timeout` (in seconds, for each request) default as the command line's do.
    With `background`, it holds the whole index in memory, and drains and pulls for as long as it is open.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        addr: str | None = None,
        api_key: str | None = None,
        timeout: float | None = None,
        background: bool = False,
    ) -> None:
        self.home = Home.locate(Path(home) if home else None)
        self._choice = Choice.of(addr, api_key, timeout)
        self._background = background
        self._stack = AsyncExitStack()
        self._session: Session | None = None

    @classmethod
    def inside(cls, node: Node, caller: Caller) -> Self:
        """For a server: a client of its own open node, with no more rights than `caller`."""
        client = cls(node.home.path, addr="", api_key="")
        client._session = Session(node, caller, client._choice, client._stack)
        return client

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            transports = await stack.enter_async_context(AsyncExitStack())  # They outlive the node's tasks.
            node = await stack.enter_async_context(Node.open(self.home))
            self._session = Session(node, OPERATOR, self._choice, transports)
            if self._background:
                await self._session.follow()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._session = None
        await self._stack.aclose()

    @property
    def session(self) -> Session:
        if self._session is None:
            raise RuntimeError("The client is not open. Use it in a `with` or `async with` block")
        return self._session

    async def _answer[Value](
        self, work: Callable[[Desk], Awaitable[Value]], with_news: bool = True
    ) -> Answer[Value]:
        desk = await self.session.desk()
        return Answer(await work(desk), await desk.warnings(with_news))

    async def query(
        self,
        domains: Sequence[str] = (),
        *,
        text: str = "",
        languages: Sequence[str] = (),
        frameworks: Sequence[str] = (),
        pattern: str = "",
        limit: int = DEFAULT_RESULTS,
    ) -> Answer[list[KnowledgeUnit]]:
        """The best units for some tags, some free text, or both. `limit` is cut to 50; 0 or less means 5."""
        context = {"languages": languages, "frameworks": frameworks, "pattern": pattern}
        asked = _checked(
            Query, domains=domains, q=text, limit=limit if limit > 0 else DEFAULT_RESULTS, **context
        )
        if not (asked.domains or asked.text):
            raise Invalid("Give at least one domain, or some text to search for")
        return await self._answer(lambda desk: desk.query(asked))

    async def get(self, unit_id: str) -> Answer[KnowledgeUnit]:
        """One unit. Raises `RemoteError` if only the node could have it, and the node is out of reach."""
        return await self._answer(lambda desk: desk.get(_unit_id(unit_id)))

    async def provenance(self, unit_id: str) -> Answer[Provenance]:
        """Who signed a unit, how it came here, and who voted on it."""
        return await self._answer(lambda desk: desk.provenance(_unit_id(unit_id)))

    async def status(self) -> Answer[Status]:
        """Counts of the units, and the state of the outbox and the replica."""
        return await self._answer(lambda desk: desk.status())

    async def preview(self, proposal: Proposal, tier: str | None = None) -> Answer[Preview]:
        """What `propose` would do, with near duplicates and a reviewer's concerns. It stores nothing."""
        return await self._answer(lambda desk: desk.preview(*_in_tier(proposal, tier)), with_news=False)

    async def propose(self, proposal: Proposal, tier: str | None = None) -> Answer[Proposed]:
        """Commit a `lesson` to the outbox and try to send it. With no node, or tier `local`, it stays here.

        Tier `public` asks the reviewer to publish it. Raises `Invalid` for a secret, or if the node refuses.
        """
        return await self._answer(lambda desk: desk.propose(*_in_tier(proposal, tier)))

    async def confirm(self, unit_id: str) -> Answer[Voted]:
        """Say that a unit held. Offline, the vote is queued."""
        return await self._answer(lambda desk: desk.vote(_unit_id(unit_id), None))

    async def flag(
        self, unit_id: str, reason: str, *, detail: str = "", duplicate_of: str | None = None
    ) -> Answer[Voted]:
        """Say that a unit is `stale`, `incorrect`, or a `duplicate` of another. Offline, it is queued."""
        flag = _checked(FlagRequest, reason=reason.strip().lower(), detail=detail, duplicate_of=duplicate_of)
        if flag.reason is FlagReason.DUPLICATE and not flag.duplicate_of:
            raise Invalid(
                "A duplicate flag needs the id of the better unit, as duplicate_of or --duplicate-of"
            )
        if flag.duplicate_of == _unit_id(unit_id):
            raise Invalid("A unit cannot be a duplicate of itself. Give the id of the better one")
        return await self._answer(lambda desk: desk.vote(_unit_id(unit_id), flag))

    async def local_units(self) -> list[KnowledgeUnit]:
        """The units that stay on this machine, oldest first."""
        return await (await self.session.desk()).local_units()

    async def share(self, *unit_ids: str) -> Answer[list[Proposed]]:
        """Propose local units to the node, under the ids they have: all of them or, on an error, none."""
        return await self._answer(lambda desk: desk.share([*map(_unit_id, unit_ids)]))

    async def forget(self, unit_id: str) -> None:
        """Erase a local unit."""
        await local.forget(self.session.node, _unit_id(unit_id))

    async def connect(self, url: str, api_key: str, pin: str | None = None) -> Connection:
        """Check the node and the key, and save both in the home folder. `sync` then fills the replica."""
        return await self.session.connect(Target.of(url, api_key, pin))

    async def disconnect(self) -> bool:
        """Forget the key and erase the replica. Local units and the outbox stay. False if not connected."""
        return await self.session.disconnect()

    async def drain(self, progress: Progress | None = None) -> Report:
        """Send the outbox and ask for verdicts. An outage is reported, not raised."""
        return await self.session.exchange(Reach.VERDICTS, progress)

    async def sync(self, progress: Progress | None = None) -> Report:
        """`drain`, then bring the replica up to date."""
        return await self.session.exchange(Reach.PULL, progress)

    async def outbox(self) -> list[OutboxEntry]:
        """What is on its way, and what became of the proposals of the last 30 days. Oldest first."""
        line = None
        with suppress(Invalid):  # A damaged connection must not hide the outbox.
            line = self.session.line()
        return await list_outbox(self.session.node.store.read, line)

    async def retry(self, *entry_ids: str) -> list[str]:
        """Queue parked entries again, or all of them if none is named. Gives their ids."""
        return await queueing.retry(self.session.node, list(entry_ids) or None)

    async def drop(self, *entry_ids: str) -> None:
        """Take entries out of the outbox. An undecided proposal is kept as a local unit."""
        await queueing.drop(self.session.node, list(entry_ids))


def _in_tier(proposal: Proposal, name: str | None) -> tuple[Proposal, Tier | None]:
    tier = _tier(name)
    return proposal.model_copy(update={"nominate": True}) if tier is Tier.PUBLIC else proposal, tier
