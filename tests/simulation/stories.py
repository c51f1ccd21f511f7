"""From a seed to steps. Each is chosen in view of what the machines then hold, so that most take effect."""

from random import Random

from simulation.lessons import DOMAINS

STEPS = 70


def story(world, seed):
    dice = Random(seed)
    yield from _cast(dice)
    teller = _Teller(world, dice)
    for one, other in teller.wires:
        if dice.random() < 0.4:
            yield f"stall {one} {other}"
    for machine in world.machines:
        if dice.random() < 0.15:
            yield f"backup {machine}"
    # Each seed does without some kinds of step, and so goes deeper with the rest.
    weights = {kind: weight for kind, weight in _WEIGHTS.items() if weight >= 10 or dice.random() < 0.7}
    told = 0
    while told < STEPS:
        [kind] = dice.choices(list(weights), list(weights.values()))
        try:
            steps = getattr(teller, kind)()
        except IndexError:  # There was nothing to choose from.
            continue
        told += 1
        yield from steps.split("; ")


def _cast(dice):
    nodes = ["acme", "acme2", "bolt"]
    yield from ("organisation acme", "office acme2 acme", "organisation bolt")
    yield f"pair bolt {dice.choice(['acme', 'acme2'])}"
    match dice.randrange(4):
        case 0:
            yield f"office acme3 {dice.choice(['acme', 'acme2'])}"
        case 1:
            yield "office bolt2 bolt"
            if dice.random() < 0.5:
                yield "pair bolt2 acme2"
        case 2:
            yield from ("organisation cove", "pair cove bolt", "rule cove acme trust", "rule acme cove trust")
    yield f"laptop ann {dice.choice(nodes[:2])}"
    if dice.random() < 0.3:
        yield f"laptop ben {dice.choice(nodes)}"


_WEIGHTS = {
    "propose": 14,
    "decide": 16,
    "heal": 10,
    "publish": 5,
    "vote": 20,
    "sync": 6,
    "copy": 2,
    "share": 1,
    "retract": 5,
    "supersede": 5,
    "edit": 2,
    "overrule": 4,
    "rule": 4,
    "rotate": 2,
    "revoke": 3,
    "partition": 8,
    "lose": 3,
    "tamper": 2,
    "wait": 3,
    "skew": 2,
    "crash": 5,
    "backup": 2,
    "restore": 3,
}


class _Teller:
    def __init__(self, world, dice):
        self._world = world
        self._dice = dice
        self._pick = dice.choice
        self._lessons = 0
        self._all = list(world.machines)
        self._nodes = [node.name for node in world.nodes]
        self._laptops = [laptop.name for laptop in world.laptops]
        pairs = [*world.links, *((laptop, laptop.server) for laptop in world.laptops)]
        self.wires = [(one.name, other.name) for one, other in pairs]

    def _new_lesson(self):
        self._lessons += 1
        return f"L{self._lessons}"

    def _held(self, names, ours=None, **wanted):
        """A machine, and a lesson that it has."""
        seen = self._world.seen
        return self._pick(
            [
                (name, row.lesson)
                for name in names
                for row in seen[name].units.values()
                if row.lesson and wanted.items() <= row._asdict().items()
                if ours is None or ours == (row.origin == seen[name].model.us)
            ]
        )

    def _colleagues(self, name, among):
        machines = self._world.machines
        return [other for other in among if machines[other].founder is machines[name].founder]

    def propose(self):
        tier = self._pick(["private", "private", "private", "public", "local"])
        return f"propose {self._pick(self._all + self._laptops)} {self._new_lesson()} {tier}"

    def copy(self):
        name, lesson = self._held(self._nodes, ours=True, tier="private")
        return f"propose {self._pick(self._colleagues(name, self._all))} {lesson}"

    def share(self):
        return "share {} {}".format(*self._held(self._all, tier="local"))

    def decide(self):
        decision = self._pick(["approve"] * 4 + ["publish"] * 5 + ["reject"])
        return "{} {} {}".format(decision, *self._held(self._nodes, status="pending"))

    def publish(self):
        return "publish {} {}".format(*self._held(self._nodes, ours=True, status="approved", tier="private"))

    def vote(self):
        name, lesson = self._held(self._pick([self._all, self._all, self._laptops]), status="approved")
        original = self._held([name], status="approved")[1]
        votes = [f"confirm {name} {lesson}"] * 3 + [f"flag {name} {lesson}"] * 2
        vote = self._pick([*votes, f"flag {name} {lesson} {original}"])
        return "; ".join([vote] * self._pick([1, 1, 1, 1, 1, 4]))

    def sync(self):
        return f"sync {self._pick(self._laptops)}"

    def retract(self):
        return "retract {} {}".format(*self._held(self._nodes, ours=True))

    def supersede(self):
        name, lesson = self._held(self._nodes, ours=True, status="approved")
        successor = self._held([name], status="approved")[1]
        rival = f"; supersede {self._pick(self._colleagues(name, self._nodes))} {successor} {lesson}"
        return f"supersede {name} {lesson} {successor}" + self._pick(["", rival])

    def edit(self):
        return "edit {} {} {}".format(*self._held(self._nodes, ours=True), self._new_lesson())

    def overrule(self):
        act = self._pick(["block", "block", "unblock", "clear", "clear"])
        return "{} {} {}".format(act, *self._held(self._nodes, ours=None if act == "clear" else False))

    def rule(self):
        name = self._pick(self._nodes)
        other = self._pick([one for one in self._nodes if one not in self._colleagues(name, self._nodes)])
        verdict = self._pick(["trust", "trust", "review", "distrust"])
        return f"rule {name} {other} {verdict} {self._pick(['', '', '', *DOMAINS])}".strip()

    def rotate(self):
        return f"rotate {self._pick(self._nodes)}"

    def revoke(self):
        name = self._pick(self._nodes)
        other, which = self._pick(self._colleagues(name, self._nodes)), self._pick(["newest", "oldest"])
        afterwards = self._pick(["", f"; rotate {other}"]) if other != name else ""
        return f"revoke {name} {other} {which} {self._pick(['', '', '1', '60'])}".strip() + afterwards

    def partition(self):
        return "{} {} {}".format(self._pick(["cut", "stall", "stall"]), *self._pick(self.wires))

    def heal(self):
        return "heal {} {}".format(*self._pick(self.wires)) + self._pick(["", "; wait 1"])

    def lose(self):
        return "lose {} {}".format(*self._pick(self.wires))

    def tamper(self):
        name = self._pick(self._all)
        return self._pick([f"replay {name}", f"garble {name} {self._pick(self._nodes)}"])

    def wait(self):
        return f"wait {self._pick([1, 1, 5, 20, 90])}"

    def skew(self):
        return f"skew {self._pick(self._all)} {self._pick([-3600, -5, 5, 3600])}"

    def crash(self):
        statements = self._pick(["", self._dice.randint(1, 30), self._dice.randint(1, 120)])
        return f"crash {self._pick(self._all)} {statements}".strip()

    def backup(self):
        return f"backup {self._pick(self._all)}"

    def restore(self):
        return f"restore {self._pick(list(self._world.backups))} {self._pick(['home', 'blank'])}"
