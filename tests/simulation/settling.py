"""The promises that hold once the mishaps have ended and everything has synced."""

from collections import Counter

from cqnode.sync.audience import Audience
from simulation.actions import Actions
from simulation.checks import check_served, check_step
from simulation.lessons import lessons_in
from simulation.model import Model
from simulation.world import Broken, require

_ROUND_SECONDS = 61  # Longer than any backoff or long poll.
_MAX_ROUNDS = 10


async def check_end(world):
    await _settle(world)
    everything = [record for node in world.nodes for record in world.seen[node.name].records.values()]
    for machine in world.machines.values():
        _check_caught_up(world, machine)
        _check_files(world, machine, everything)
    for node in world.nodes:
        _check_queue(world, node)
    for laptop in world.laptops:
        _check_proposals(world, laptop)
        _check_votes(world, laptop, everything)


async def _settle(world):
    world.network.heal()
    for machine in world.machines.values():
        machine.fuse = None
    await world.loop.rest(_ROUND_SECONDS)
    for _ in range(_MAX_ROUNDS):
        before = dict(world.seen)
        await check_step(world)
        revoked = set().union(*(world.seen[node.name].model.revoked for node in world.nodes))
        stranded = [node for node in world.nodes if (world.org_of(node), _key_of(node)) in revoked]
        for node in stranded:
            await node.run(Actions(world, node.name).rotate())
        for laptop in world.laptops:
            await laptop.run(Actions(world, laptop.name).sync())
        await world.loop.rest(_ROUND_SECONDS if _has_errors(world) or stranded else 1)
        await check_step(world)
        if all(world.seen[name].records == was.records for name, was in before.items()) and all(
            world.seen[name].outbox == was.outbox for name, was in before.items()
        ):
            return
    raise Broken(4, "the machines never come to rest")


def _key_of(node):
    return node.node.identity.facts.key


def _has_errors(world):
    return any(node.disk.rows("SELECT 1 FROM peers WHERE last_error NOTNULL") for node in world.nodes)


def _check_caught_up(world, machine):
    """Nothing that its sources hold would change what it serves, so offices that are linked agree."""
    pairs = [*world.links, *(pair[::-1] for pair in world.links), (machine, machine.server or machine)]
    records = dict(world.seen[machine.name].records)
    for puller, source in pairs:
        if puller is machine:
            offered = world.seen[source.name].records.items()
            is_inside = source.founder is machine.founder
            records |= {key: one for key, one in offered if is_inside or one["audience"] == "public"}
    check_served(world, machine, Model(world.org_of(machine), records.values()), "with its sources' records")


def _check_files(world, machine, everything):
    retracted = {
        unit_id
        for node in world.nodes
        for org, unit_id in Model(world.org_of(node), everything).retracted
        if org == world.org_of(node)
    }
    for file, content in machine.disk.files().items():
        for lesson in lessons_in(content):
            ids = {unit_id for unit_id, lessons in world.lessons_of.items() if lesson in lessons}
            require(5, not ids or ids - retracted, f"{lesson} was retracted, and is in {machine.name}/{file}")


def _check_queue(world, node):
    """A copy that waits for review goes too, unless only partners remember the retraction."""
    now = world.seen[node.name]
    waiting = {
        row.lesson
        for unit_id, row in now.units.items()
        if unit_id not in world.approved and row.tier != "local"
    }
    for record in now.records.values():
        if record["unit"] in now.model.retracted and record["audience"] == "private":
            texts = world.lessons_of[record["unit"][1]]  # Several, if it was edited while it was pending.
            require(
                5, len(texts) > 1 or not texts & waiting, f"{texts} was retracted, and waits on {node.name}"
            )


def _refused_as_retracted(world, laptop):
    """Copies of what its node knows to be retracted, if the laptop has been told so."""
    told = [unit_id for _, unit_id, state in world.seen[laptop.name].outbox.values() if state == "retracted"]
    known = [unit_id for _, unit_id in world.seen[laptop.server.name].model.retracted]
    return {
        lesson
        for one in told
        for other in known
        for lesson in world.lessons_of[one] & world.lessons_of[other]
    }


def _check_proposals(world, laptop):
    server = laptop.server.name
    answered = world.arrived[server] | _refused_as_retracted(world, laptop)
    for act, lesson in world.acknowledged[laptop.name]:
        if act == "propose":
            require(2, lesson in answered, f"{lesson} never got from {laptop.name} to {server}")
    for lesson, count in Counter(world.seen[server].lessons(author=laptop.name)).items():
        require(2, count == 1, f"{laptop.name}'s {lesson} is on {server} {count} times")
    for kind, unit_id, state in world.seen[laptop.name].outbox.values():
        is_due = kind == "propose" or unit_id in world.seen[server].served[Audience.ORGANISATION]
        require(2, state != "queued" or not is_due, f"{laptop.name}'s {kind} of {unit_id} is stuck")


def _check_votes(world, laptop, everything):
    here, there = world.seen[laptop.name], world.seen[laptop.server.name]
    standing = {record["id"] for record in everything if record["kind"] == "vote"}
    for (name, lesson), cast in world.votes_cast.items():
        ids = {unit_id for unit_id, lessons in world.lessons_of.items() if lesson in lessons}
        if name != laptop.name:
            continue
        taken = {v for voter, unit, v in world.ballots[laptop.server.name] if voter == name and unit in ids}
        cast = sum(world.votes_cast[name, text] for text in set().union(*(world.lessons_of[i] for i in ids)))
        counted = len(taken & standing)
        require(2, counted <= cast, f"{name} cast {cast} vote(s) on {lesson}, and {counted} count")
        kept = sum(kind != "propose" and unit_id in ids for kind, unit_id, _ in here.outbox.values())
        if ids <= there.served[Audience.ORGANISATION].keys() and laptop.server.name not in world.restored:
            owed = world.acknowledged[name]["vote", lesson]
            require(
                2, len(taken) + kept >= owed, f"{len(taken)} of {name}'s {owed} votes on {lesson} arrived"
            )
