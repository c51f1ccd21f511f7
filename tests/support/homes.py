"""Working on the home folder of a server that runs in another process, as its admin's commands do."""

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.federation.peers import list_peers
from cqnode.node.federation.rulings import Stance, set_trust
from cqnode.node.knowledge import reviewing
from cqnode.node.knowledge.proposing import propose
from cqnode.schema.lessons import Proposal
from cqnode.sync.audience import Audience
from support.lessons import lesson
from support.waiting import eventually


async def publish(node, body=None):
    unit_id = (await propose(node, OPERATOR, Proposal.model_validate(body or lesson())))["id"]
    await reviewing.approve(node, OPERATOR, unit_id, reviewing.Approving(publish=True, accept_warnings=True))
    return unit_id


async def served(node):
    """The confidence, in hundredths, of each unit that the node's own members are served."""
    units = await node.store.read.units.after_slot(0, 1_000_000)
    return {unit.id: tally.confidence for unit in units if (tally := unit.tally_for(Audience.ORGANISATION))}


async def serves(node, *unit_ids):
    return set(unit_ids) <= (await served(node)).keys()


async def peer_of(node, name):
    await node.store.catch_up()
    return next(peer for peer in await list_peers(node, OPERATOR) if peer["name"] == name)


async def error_from(node, name):
    return (await peer_of(node, name))["last_error"]


async def rule(site, org, verdict, **more):
    await set_trust(site.node, OPERATOR, org, Stance(verdict=verdict, **more))


async def synced(source, *others):
    """Wait until all that `source` has written so far has reached the others. It leaves one more unit."""
    marker = await source.published(lesson(domains=["marker"]))
    for other in others:
        await eventually(other.agent.unit, marker)
