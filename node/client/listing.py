"""The outbox, as its owner sees it."""

from contextlib import suppress

from pydantic_core import from_json

from cqnode.node.client.answers import OutboxEntry
from cqnode.node.laptop.line import Line
from cqnode.node.laptop.queueing import Address
from cqnode.node.store.store import Tables
from cqnode.schema.times import rfc3339
from cqnode.sync.outbox import State


async def list_outbox(tables: Tables, line: Line | None) -> list[OutboxEntry]:
    address = Address(line.target.url, (await line.link()).recipient) if line else Address("", "")
    entries = await tables.outbox.in_states(list(State))
    texts = await tables.outbox.texts([entry.unit_id for entry in entries])
    listed = []
    for entry in entries:
        is_held = entry.state == State.QUEUED and not address.takes(entry.url, entry.recipient)
        one = OutboxEntry(
            id=entry.id,
            kind=entry.kind,
            state="held" if is_held else entry.state,
            unit_id=entry.unit_id,
            node=entry.url,
            created_at=rfc3339(entry.created_at),
            attempts=entry.attempts,
        )
        with suppress(ValueError, LookupError, TypeError):  # Its unit may be erased, or damaged.
            one["summary"] = from_json(texts[entry.unit_id].body)["insight"]["summary"]
        listed.append(one | {"reason": entry.reason} if entry.reason else one)
    return listed
