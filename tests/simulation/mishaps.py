"""What befalls the network and the machines."""

import json
import shutil
from contextlib import suppress

from cqnode.node.backup import restoring, saving
from cqnode.schema.errors import NotFound
from cqnode.sync.envelope import Envelope
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import RECORD_TYPE
from simulation import lessons
from simulation.machines import PowerCut
from support.signers import Organisation, Signer, line


class Mishaps:
    def __init__(self, world):
        self._world = world
        self._network = world.network

    async def wait(self, seconds):
        await self._world.loop.rest(float(seconds))

    async def cut(self, one, other):
        await self.heal(one, other)
        self._network.wire(one, other).is_cut = True

    async def stall(self, one, other):
        self._network.wire(one, other).flowing.clear()

    async def heal(self, one, other):
        wire = self._network.wire(one, other)
        wire.is_cut = False
        wire.flowing.set()

    async def lose(self, one, other):
        """The next receipts or records between the two are sent, and never arrive."""
        self._network.wire(one, other).loses_reply = True

    async def replay(self, name):
        """Its next page of records also has all that it was ever sent."""
        self._network.extra_lines[name] += self._network.fed[name]

    async def garble(self, name, other):
        """Its next page also has units in the name of `other`, or of a stranger, that must not count."""
        body, source = lessons.proposal("L0"), self._world.machines[other]
        org, stranger = self._world.org_of(source), Organisation("stranger")
        genuine = Signer(org, SecretKey()).unit(body)
        payload = json.loads(genuine.envelope.payload) | {"key": source.node.identity.facts.key}
        self._network.extra_lines[name] += [
            Envelope(RECORD_TYPE, json.dumps(payload).encode(), genuine.envelope.signature).to_json(),
            line(Signer(org, SecretKey()).unit(body)),
            line(stranger.certificate),
            line(stranger.unit(body)),
        ]

    async def skew(self, name, seconds):
        self._world.machines[name].skew_ms = int(seconds) * 1000

    async def crash(self, name, statements=None):
        """The power fails now, or after so many more SQL statements. The machine then starts again."""
        machine = self._world.machines[name]
        if statements:
            machine.fuse = int(statements)
        else:
            machine.lose_power()

    async def backup(self, name):
        machine, file = self._world.machines[name], self._world.folder / f"{name}.zip"
        await machine.run(saving.back_up(machine.home, machine.settings, file))
        self._world.backups[name] = file, self._world.acknowledged[name].copy()

    async def restore(self, name, onto="home"):
        """Over the home as it now is, or onto a `blank` disk. If the power fails, it is run again."""
        world, machine = self._world, self._world.machines[name]
        if name not in world.backups:
            raise NotFound(f"{name} has no backup")
        file, acknowledged = world.backups[name]
        fuse, before = machine.fuse, world.seen.pop(name).model
        await machine.stop()
        await world.loop.rest()
        if onto == "blank":
            shutil.rmtree(machine.home.path)
        world.acknowledged[name] = acknowledged.copy()
        machine.fuse, is_restored = fuse, False
        while not is_restored:
            with suppress(PowerCut):
                is_restored = await machine.run(restoring.restore(machine.home, machine.settings, file, True))
            await world.loop.rest()
        machine.fuse = None
        world.restored.add(name)
        return lambda now: (
            onto == "blank"
            or before.us != now.model.us
            or (now.model.retracted >= before.retracted and now.model.revoked >= before.revoked)
        )
