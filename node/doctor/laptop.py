"""A laptop's node, key, replica and outbox."""

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.client.session import Session
from cqnode.node.doctor.examination import examine
from cqnode.node.doctor.findings import Finding, fault, ok, warning
from cqnode.node.laptop.line import Line, Need
from cqnode.node.laptop.replies import KeyRefused
from cqnode.node.laptop.standing import Standing, age_text
from cqnode.schema.errors import Invalid, RemoteError
from cqnode.schema.times import DAY_MS

_OLD_REPLICA_MS = 7 * DAY_MS


async def _check_node(line: Line, standing: Standing) -> Finding:
    url = line.target.url
    try:
        remote = await line.remote(Need.WANTED)
        recipient = await remote.identify()
        if recipient is None:
            await remote.check_key()
    except KeyRefused as error:
        return fault("node", str(error), "`cqnode auth key create` makes a key. Queued entries wait for it")
    except RemoteError as error:
        return fault("node", str(error), "Check the address and the network. Nothing queued is lost")
    if recipient is None:
        lacks = "no replica, no verdicts, and retries may repeat"
        return ok("node", f"{url} is a cq server but not a cqnode: {lacks}")
    if standing.replica and standing.replica.id != recipient.hello.org:
        remedy = f"Unset CQ_ADDR, use another --home, or replace the replica with `cqnode connect {url}`"
        return warning("node", f"{url} belongs to another organisation than the replica does", remedy)
    return ok("node", f"{url} is {recipient.hello.name}, and knows this key as {recipient.account}'s")


def _check_replica(standing: Standing) -> list[Finding]:
    if standing.replica is None:
        return []
    if (age := standing.age_ms) is None:
        return [warning("replica", "Its first sync is not complete", "cqnode sync")]
    message = f"It was synced {age_text(age)} ago"
    return [warning("replica", message, "cqnode sync") if age > _OLD_REPLICA_MS else ok("replica", message)]


def _check_outbox(standing: Standing) -> list[Finding]:
    counts, findings = standing.counts, []
    if counts["parked"]:
        remedy = "Read why in `cqnode outbox list`, then use `cqnode outbox retry` or `cqnode outbox drop ID`"
        findings.append(warning("outbox", f"{counts['parked']} entry(s) were refused and are parked", remedy))
    if counts["held"]:
        remedy = "Run `cqnode drain` with that node's address and key, or `cqnode outbox drop ID`"
        message = f"{counts['held']} entry(s) wait for another node or account"
        findings.append(warning("outbox", message, remedy))
    return findings or [ok("outbox", f"{counts['queued']} queued, {counts['pending']} awaiting review")]


async def check_laptop(session: Session) -> list[Finding]:
    if session.node.identity.facts.node:
        return []
    try:
        line = session.line()
    except Invalid as error:
        return [fault("node", str(error), "Correct CQ_ADDR and CQ_API_KEY, or run `cqnode connect URL`")]
    standing = await session.standings(line).now()
    alone = ok("node", "None is set, so lessons stay on this machine", "Join one with `cqnode connect URL`")
    return [
        await _check_node(line, standing) if line else alone,
        *_check_replica(standing),
        *_check_outbox(standing),
    ]


async def examine_for(session: Session) -> list[Finding]:
    """A caller over HTTP learns of its own access, and nothing of the node's files, keys or peers."""
    if session.caller is OPERATOR:
        return [*await examine(session.node), *await check_laptop(session)]
    await session.node.store.catch_up()
    name, account = session.node.identity.name, session.caller.name
    return [ok("node", f"This is {name}, and it knows this key as {account}'s")]
