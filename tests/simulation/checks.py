"""The promises, as far as they must hold after every step."""

from cqnode.sync.audience import Audience
from simulation.lessons import ANNOTATION, FLAG_DETAIL, ids_in, lessons_in
from simulation.model import payload_of
from simulation.sightings import AUDIENCES
from simulation.world import Broken, require


async def check_step(world):
    async for machine, before in world.look():
        now = world.seen[machine.name]
        check_served(world, machine, now.model, "by the records that it holds")
        if before and before.model.us == now.model.us:
            _check_nothing_lost(machine, before, now)
    while world.network.overheard:
        _check_message(world, *world.network.overheard.pop())


def check_served(world, machine, model, why):
    for audience, tiers in AUDIENCES.items():
        served, expected = world.seen[machine.name].served[audience], model.served(tiers)
        for unit_id in sorted(served.keys() | expected.keys()):
            one, should = served.get(unit_id), expected.get(unit_id)
            if one and one.tier not in tiers:
                promise = 1
            elif one and (one.origin, unit_id) in model.retracted:
                promise = 5
            elif one != should:
                promise = 4 if should else 3
            else:
                is_meant = one.tier != "public" or lessons_in(one.summary.encode()) <= world.published
                require(1, is_meant, f"nobody published {one}")
                continue
            how = f"{machine.name} serves the {audience.name.lower()} {_told(one, should)}"
            raise Broken(promise, f"{how}, and {why} should serve {_told(should, one)}")


def _told(served, other):
    if served is None:
        return "nothing"
    parts = {name: part for name, part in served._asdict().items() if other and part != getattr(other, name)}
    return f"{min(lessons_in(served.summary.encode()))} {parts or ''}".strip()


def _check_nothing_lost(machine, before, now):
    name = machine.name
    for payload in before.records.keys() - now.records.keys():
        record = before.records[payload]
        is_withdrawn = record["unit"] in now.model.retracted and record["kind"] != "retraction"
        is_void = (record["org"], record["key"]) in now.model.revoked
        require(2, is_withdrawn or is_void, f"{name} lost the record {record}")
    require(2, before.ballots <= now.ballots, f"{name} lost the votes {before.ballots - now.ballots}")
    for unit_id, row in before.units.items():
        after = now.units.get(unit_id)
        if row.lesson and row.author and unit_id not in now.outbox and not machine.server:
            require(2, after and (after.lesson or after.status == "retracted"), f"{name} lost {row}")
        require(2, after, f"{name} lost {row}")
    for unit in before.model.retracted - now.model.retracted:
        is_back = unit[1] in now.served[Audience.ORGANISATION]
        require(5, not is_back or now.model.revoked != before.model.revoked, f"{unit} is back on {name}")


def _check_message(world, sender, receiver, message):
    if message.startswith(b'{"cursor"'):
        message = b"\n".join(map(payload_of, message.splitlines()[1:]))
    route = f"from {sender.name} to {receiver.name}"
    is_inside = sender.founder is receiver.founder
    allowed = world.shared if is_inside else world.published
    for lesson in lessons_in(message):
        require(1, lesson in allowed, f"{lesson} went {route}")
    for unit_id in ids_in(message):
        lessons = world.lessons_of[unit_id]
        require(1, lessons & allowed or not lessons, f"the id of {lessons} went {route}")
    require(1, is_inside or ANNOTATION.encode() not in message, f"extensions went {route}")
    require(1, is_inside or b'"audience":"private"' not in message, f"a private record went {route}")
    require(1, sender.server or FLAG_DETAIL.encode() not in message, f"a flag's detail went {route}")
