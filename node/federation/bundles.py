"""Bundles: the public feed in a file, for a site with no network.

A bundle is JSON Lines: a heading, one envelope a line, and a closing line. Key records come first, so
that a revocation is known before anything that it voids. Only the envelopes are signed.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, Literal, TypedDict

from pydantic import ValidationError

from cqnode.node.accounts.caller import Caller, Role
from cqnode.node.federation.founding import found
from cqnode.node.federation.receiving import current_interest, receive, verify_for
from cqnode.node.node import Node
from cqnode.schema.errors import Invalid, explain
from cqnode.schema.fields import Model
from cqnode.sync.admission import UNTRUSTED
from cqnode.sync.audience import Audience
from cqnode.sync.envelope import MAX_ENVELOPE_BYTES
from cqnode.sync.feed import MAX_PAGE_BYTES, MAX_PAGE_RECORDS
from cqnode.sync.keys import KeyId
from cqnode.sync.records import KeyRecord

_HEADING = re.compile(rb'\s*\{\s*"cqnode_bundle"')
_CLOSING = re.compile(rb'\s*\{\s*"records"\s*:\s*(\d{1,15})\s*\}\s*')
_MAX_CAUSES = 100


class Heading(Model):
    cqnode_bundle: Literal[1]
    organisation: KeyId


class BundleReceipt(TypedDict):
    admitted: int
    already_held: int
    passed_over: int  # Relayed from organisations that we do not trust. A feed would not have sent them.
    refused: dict[str, int]
    complete: bool


def is_bundle(head: bytes) -> bool:
    return bool(_HEADING.match(head.removeprefix(codecs.BOM_UTF8)))


async def export_bundle(node: Node, caller: Caller, file: BinaryIO) -> int:
    """Write the public records of this organisation and of those it trusts. Gives their number."""
    caller.require(Role.ADMIN)
    await found(node)
    records = node.store.read.records
    interest = await current_interest(node, inside=False)
    file.write(Heading(cqnode_bundle=1, organisation=interest.us).model_dump_json().encode() + b"\n")

    keys = [one.envelope for one in await records.on_organisations() if isinstance(one.record, KeyRecord)]
    file.writelines(envelope.to_json() + b"\n" for envelope in keys)
    written, count, after = set(keys), len(keys), 0
    while rows := await records.page(after, Audience.PUBLIC, list(interest.wanted), list(interest.former)):
        lines = [row.envelope.to_json() + b"\n" for row in rows if row.envelope not in written]
        file.writelines(lines)
        count, after = count + len(lines), rows[-1].seq
    file.write(b'{"records":%d}\n' % count)
    return count


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Those that are not blank. Of one that is too long, just enough for it to be refused."""
    while line := file.readline(MAX_ENVELOPE_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(MAX_ENVELOPE_BYTES)
        if line.strip():
            yield line


def _pages(lines: Iterator[bytes]) -> Iterator[list[bytes]]:
    page, size = [], 0
    for line in lines:
        page.append(line)
        size += len(line)
        if len(page) == MAX_PAGE_RECORDS or size >= MAX_PAGE_BYTES:
            yield page
            page, size = [], 0
    yield page


async def import_bundle(node: Node, caller: Caller, file: BinaryIO, name: str) -> BundleReceipt:
    """Check and store a bundle's records as a partner's feed's would be, a page a transaction."""
    caller.require(Role.ADMIN)
    lines = _lines(file)
    try:
        heading = Heading.model_validate_json(next(lines, b"").removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise Invalid(f"That is not a bundle that this cqnode reads: {explain(error)}") from None
    await found(node)

    receipt = BundleReceipt(admitted=0, already_held=0, passed_over=0, refused=Counter(), complete=False)
    promised, offered = None, 0
    for page in _pages(lines):
        if page and (closing := _CLOSING.fullmatch(page[-1])):
            promised = int(closing[1])
            page.pop()
        offered += len(page)
        admitted, refusals = await _take(node, page, name)
        receipt["admitted"] += admitted
        receipt["already_held"] += len(page) - admitted - len(refusals)
        for cause in refusals:
            _count_refusal(receipt, cause, heading.organisation)
    receipt["complete"] = promised == offered
    return receipt


async def _take(node: Node, page: list[bytes], name: str) -> tuple[int, list[str]]:
    interest = await current_interest(node, inside=False)
    verified = await verify_for(node, page, interest)
    return await node.change(lambda ledger: receive(ledger, verified, f"the bundle {name}"))


def _count_refusal(receipt: BundleReceipt, cause: str, maker: str) -> None:
    refused = receipt["refused"]
    if cause == UNTRUSTED + maker:
        refused[f"{cause}. If that id is right, run `cqnode peer trust {maker}` and import again"] += 1
    elif cause.startswith(UNTRUSTED):
        receipt["passed_over"] += 1
    else:
        refused[cause if cause in refused or len(refused) < _MAX_CAUSES else "other causes"] += 1


def summary(receipt: BundleReceipt) -> str:
    lines = [f"{receipt['admitted']} record(s) admitted, {receipt['already_held']} already held."]
    if receipt["passed_over"]:
        lines.append(f"Passed over {receipt['passed_over']} of other organisations that we do not trust.")
    lines += [f"Refused {count}: {cause}" for cause, count in receipt["refused"].items()]
    if not receipt["complete"]:
        lines.append("The bundle is cut short, or has lost or gained lines. Copy it again")
    return "\n".join(lines)
