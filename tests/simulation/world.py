"""The machines, the network between them, and what their people have done and been told."""

from collections import Counter, defaultdict

from cqnode.node.store.sequence import Topic
from cqnode.sync.audience import Audience
from simulation.network import Network
from simulation.sightings import sight

_WATCHED = (Topic.TRUST, Topic.RECORDS, Topic.UNITS, Topic.OUTBOX)


class Broken(AssertionError):
    def __init__(self, promise, how):
        super().__init__(f"promise {promise} is broken: {how}")
        self.promise = promise


def require(promise, holds, how):
    if not holds:
        raise Broken(promise, how)


class World:
    def __init__(self, folder, loop):
        self.folder = folder
        self.loop = loop
        self.machines = {}
        self.network = Network(self.machines)
        self.links = []  # Pairs of nodes that pull from each other.
        self.backups = {}
        self.restored = set()
        self.done = Counter()  # How often each kind of step was not refused.
        self.refused = []
        self.seen = {}  # The latest sighting of each machine.
        self._seen_at = {}

        self.shared = set()  # Lessons that a person let out of their machine,
        self.published = set()  # and out of their organisation.
        self.votes_cast = Counter()  # By laptop and lesson.
        self.acknowledged = defaultdict(Counter)  # By laptop: how often each (act, lesson) was queued.

        self.lessons_of = defaultdict(set)  # Every text that each id has had.
        self.approved = set()  # Every id that has been served.
        self.arrived = defaultdict(set)  # Every lesson that each machine has had,
        self.ballots = defaultdict(set)  # and every vote that it has taken.

    @property
    def nodes(self):
        return [machine for machine in self.machines.values() if not machine.server]

    @property
    def laptops(self):
        return [machine for machine in self.machines.values() if machine.server]

    def org_of(self, machine):
        return self.seen[machine.founder.name].model.us

    def root_file(self, machine):
        return self.folder / f"{machine.founder.name}.root"

    async def recover(self):
        """Let all that has begun come to rest, and start again whatever lost its power."""
        await self.loop.rest()
        while down := [machine for machine in self.machines.values() if machine.node is None]:
            await down[0].start()
            await self.loop.rest()

    async def look(self):
        """Yields each machine that has changed, with how it was before, if nothing excuses a loss since."""
        await self.recover()
        for name, machine in self.machines.items():
            moment = machine.node, *map(machine.node.store.positions.get, _WATCHED)
            if self._seen_at.get(name) == moment:
                continue
            fuse, machine.fuse = machine.fuse, None
            before, now = self.seen.get(name), await machine.run(sight(machine))
            machine.fuse, self.seen[name], self._seen_at[name] = fuse, now, moment
            for unit_id, row in now.units.items():
                self.lessons_of[unit_id] |= {row.lesson} - {None}
            self.approved |= now.served[Audience.ORGANISATION].keys()
            self.arrived[name] |= set(now.lessons())
            self.ballots[name] |= now.ballots
            yield machine, before
