"""What people do, each through the product's own operation.

An action may be refused, as when a node has yet to hear of the lesson that it names. One that was
acknowledged returns a test of the machine's state, which must pass even if the power failed just after.
"""

from cqnode.node.accounts.api_keys import KeyRequest, create_key
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.accounts.users import add_user
from cqnode.node.client.desk import Desk
from cqnode.node.federation import keyring, pairing, rulings
from cqnode.node.knowledge import repairing, reviewing
from cqnode.node.laptop.connection import Target
from cqnode.node.laptop.report import Reach
from cqnode.schema.errors import NotFound
from cqnode.schema.lessons import FlagRequest, Proposal, Tier
from cqnode.schema.times import LATEST_MS, now_ms
from cqnode.sync.audience import Audience
from simulation import lessons
from simulation.machines import Machine


class Founding:
    def __init__(self, world):
        self._world = world

    async def _add(self, name, **place):
        machine = self._world.machines[name] = Machine(name, self._world.folder, **place)
        await machine.start()
        return machine

    async def _pair(self, joiner, inviter, same_org):
        how = pairing.Inviting(same_org=same_org)
        root = self._world.root_file(inviter)
        invite = await inviter.run(pairing.invite(inviter.node, OPERATOR, how, root))
        await joiner.run(pairing.join(joiner.node, OPERATOR, invite, pairing.Joining()))
        self._world.links.append((joiner, inviter))
        await self._world.loop.rest(1)

    async def organisation(self, name):
        node = await self._add(name)
        await node.run(keyring.export_root(node.node, OPERATOR, self._world.root_file(node), remove=True))

    async def office(self, name, inviter):
        inviter = self._world.machines[inviter]
        await self._pair(await self._add(name, founder=inviter.founder), inviter, same_org=True)

    async def pair(self, joiner, inviter):
        joiner, inviter = self._world.machines[joiner], self._world.machines[inviter]
        await self._pair(joiner, inviter, same_org=joiner.founder is inviter.founder)

    async def laptop(self, name, server):
        server = self._world.machines[server]
        await server.run(add_user(server.node, OPERATOR, name, Role.MEMBER, None))
        key = await server.run(create_key(server.node, OPERATOR, name, KeyRequest(name=name, ttl="30d")))
        laptop = await self._add(name, server=server)
        await laptop.run(laptop.session.connect(Target.of(server.url, key["token"])))


class Actions:
    """At one machine, which a step names before the other arguments."""

    def __init__(self, world, name):
        self._world = world
        self._machine = world.machines[name]
        self._node = self._machine.node
        self._before = world.seen[name]

    def _id(self, lesson):
        if unit_id := self._before.id_of(lesson):
            return unit_id
        raise NotFound(f"{self._machine.name} does not have {lesson}")

    def _signed(self, kind, lesson, **fields):
        """A test that a new record says so, unless a retraction or a revocation has overtaken it."""
        unit_id, us = self._id(lesson), self._before.model.us
        unit = self._before.units[unit_id].origin, unit_id
        wanted = fields | {"kind": kind, "org": us, "unit": unit}
        return lambda now: (
            unit in now.model.retracted
            or now.model.revoked != self._before.model.revoked
            or any(wanted.items() <= record.items() for record in now.records.values())
        )

    async def _desk(self):
        return await self._machine.session.desk() if self._machine.server else Desk(self._node, OPERATOR)

    def _queued(self, act, lesson):
        if self._machine.server:
            self._world.acknowledged[self._machine.name][act, lesson] += 1

    async def propose(self, lesson, tier="private"):
        if tier != "local":
            self._world.shared.add(lesson)
        proposal = Proposal.model_validate(lessons.proposal(lesson, nominate=tier == "public"))
        answer = await (await self._desk()).propose(proposal, Tier(tier))
        if tier != "local":
            self._queued("propose", lesson)
        return lambda now: answer.unit["id"] in now.units or now.outbox

    async def share(self, lesson):
        self._world.shared.add(lesson)
        await (await self._desk()).share([self._id(lesson)])
        self._queued("propose", lesson)

    async def confirm(self, lesson, flag=None):
        unit_id = self._id(lesson)
        self._world.votes_cast[self._machine.name, lesson] += 1
        await (await self._desk()).vote(unit_id, flag)
        if not self._machine.server:
            return lambda now: len(now.ballots) > len(self._before.ballots)
        if self._before.units[unit_id].tier != "local" or unit_id in self._before.outbox:
            self._queued("vote", lesson)
        return None

    async def flag(self, lesson, original=None):
        detail = f"{lessons.FLAG_DETAIL} {lessons.summary(lesson)}"
        reason = {"reason": "duplicate", "duplicate_of": self._id(original)} if original else {}
        return await self.confirm(lesson, FlagRequest(**{"reason": "stale", "detail": detail} | reason))

    async def sync(self):
        await self._machine.session.exchange(Reach.PULL, None)

    async def approve(self, lesson):
        await reviewing.approve(self._node, OPERATOR, self._id(lesson), reviewing.Approving())
        is_ours = self._before.units[self._id(lesson)].origin == self._before.model.us
        return self._signed("unit" if is_ours else "ruling", lesson)

    async def reject(self, lesson):
        unit_id = self._id(lesson)
        await reviewing.reject(self._node, OPERATOR, unit_id, reviewing.Rejecting())
        return lambda now: now.units[unit_id].status != "pending"

    async def publish(self, lesson):
        """It is approved in the same step, if it is pending."""
        unit_id, how = self._id(lesson), reviewing.Approving(publish=True, accept_warnings=True)
        row = self._before.units[unit_id]
        if row.origin != self._before.model.us:
            raise NotFound(f"{lesson} is a partner's")
        self._world.published.add(lesson)
        decide = reviewing.approve if row.status == "pending" else reviewing.publish
        await decide(self._node, OPERATOR, unit_id, how)
        return self._signed("unit", lesson, audience="public")

    async def retract(self, lesson):
        await reviewing.retract(self._node, OPERATOR, self._id(lesson))
        return self._signed("retraction", lesson)

    async def supersede(self, lesson, successor):
        await repairing.supersede(self._node, OPERATOR, self._id(lesson), self._id(successor))
        return self._signed("supersession", lesson)

    async def edit(self, lesson, edited):
        unit_id, how = self._id(lesson), reviewing.Publishing(accept_warnings=True)
        self._world.shared.add(edited)
        if self._before.units[unit_id].tier == "public":
            self._world.published.add(edited)
        edited_id = await repairing.edit(self._node, OPERATOR, unit_id, lessons.proposal(edited), how)
        return lambda now: edited_id in now.units

    async def clear(self, lesson):
        await repairing.clear_flags(self._node, OPERATOR, self._id(lesson))

    async def block(self, lesson):
        unit_id = self._id(lesson)
        await reviewing.block(self._node, OPERATOR, unit_id)
        return lambda now: unit_id not in now.served[Audience.ORGANISATION]

    async def unblock(self, lesson):
        await reviewing.block(self._node, OPERATOR, self._id(lesson), undo=True)
        return self._signed("ruling", lesson, verdict="accept")

    async def rule(self, other, verdict, domain=None):
        org = self._world.org_of(self._world.machines[other])
        stance = rulings.Stance(verdict=verdict, domains=[domain] if domain else None)
        await rulings.set_trust(self._node, OPERATOR, org, stance)
        return lambda now: now.model.stance(org, [domain]) == verdict

    async def rotate(self):
        key = await keyring.rotate(self._node, OPERATOR, self._world.root_file(self._machine))
        return lambda now: (now.model.us, key) in now.model.live_keys

    async def revoke(self, other, which="newest", seconds=None):
        """Revoke a key of the node `other`, voiding what arrived in the last `seconds`, or nothing."""
        us, its_id = self._before.model.us, self._world.machines[other].node.identity.facts.node
        keys = [
            record["subject"]
            for record in self._before.records.values()
            if record.get("node") == its_id and (us, record["subject"]) in self._before.model.live_keys
        ]
        if not keys:
            raise NotFound(f"{self._machine.name} knows no live key of {other}")
        key = keys[-1 if which == "newest" else 0]
        since = now_ms() - int(seconds) * 1000 if seconds else LATEST_MS
        await keyring.revoke(self._node, OPERATOR, key, since, self._world.root_file(self._machine))
        return lambda now: (
            (us, key) in now.model.revoked
            and now.model.retracted >= self._before.model.retracted
            and (seconds or self._all_still_stands(now))
        )

    def _all_still_stands(self, now):
        """Whoever now signs it. What is served may differ, since a revocation has every feed read again."""
        before = self._before
        standing = [record | {"key": None} for record in now.model.valid]
        return all(
            record | {"key": None} in standing or record["unit"] in now.model.retracted
            for record in before.model.valid
            if record["org"] == before.model.us
        )
