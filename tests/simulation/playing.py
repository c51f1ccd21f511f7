"""Playing steps in a new world, and shortening those that fail."""

import asyncio
import logging
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from cqnode.schema.errors import CqnodeError
from simulation.actions import Actions, Founding
from simulation.checks import check_step
from simulation.determinism import Loop, determined
from simulation.disks import Handle
from simulation.machines import PowerCut
from simulation.mishaps import Mishaps
from simulation.settling import check_end
from simulation.stories import story
from simulation.world import World, require

_STEP_SECONDS = 0.003
_REPLACEMENTS = {
    "cqnode.node.store.sqlite.database.Handle": Handle,
    "os.fsync": lambda _: None,
    "cqnode.node.store.store.POLL_SECONDS": 86_400,  # No other process writes to these homes.
    "cqnode.node.search.indexer.MIN_STORED_TEXTS": 3,  # So that the word index reaches the disk.
}


class Failure(AssertionError):
    """`promise` is None when the product failed in another way, such as by logging an error."""

    def __init__(self, seed, steps, cause):
        self.seed, self.steps, self.promise = seed, steps, getattr(cause, "promise", None)
        self.reason = str(cause) if self.promise else repr(cause)
        super().__init__("\n".join([f"# seed {seed}: {self.reason}", *steps]))


def play(seed=0, script=None):
    """Play a seed's story or, if given, the lines of `script`. Returns the world as it ended."""
    steps, loop, dice = [], Loop(), Random()
    with ExitStack() as stack:
        world = World(Path(stack.enter_context(TemporaryDirectory(prefix="cqnode-simulation-"))), loop)
        stack.enter_context(determined(loop, dice))
        stack.enter_context(world.network.installed())
        for target, replacement in _REPLACEMENTS.items():
            stack.enter_context(patch(target, replacement))
        errors = _errors_logged(stack)

        async def play_all():
            try:
                for line in story(world, seed) if script is None else script:
                    if step := line.partition("#")[0].strip():
                        steps.append(step)
                        dice.seed(f"{seed} {step} {steps.count(step)}")  # Dropping others changes no id.
                        await _play_step(world, *step.split())
                        _raise_first(errors)
                await check_end(world)
                _raise_first(errors)
            finally:
                for machine in world.machines.values():
                    machine.lose_power()
                await loop.rest()

        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(play_all())
        except Exception as error:
            raise Failure(seed, steps, error) from error
    return world


async def _play_step(world, verb, *words):
    took_effect = None
    if hasattr(Founding, verb):
        await getattr(Founding(world), verb)(*words)
    else:
        try:
            if hasattr(Mishaps, verb):
                took_effect = await getattr(Mishaps(world), verb)(*words)
            else:
                action = getattr(Actions(world, words[0]), verb)(*words[1:])
                took_effect = await world.machines[words[0]].run(action)
            world.done[verb] += 1
        except (CqnodeError, PowerCut) as error:
            world.refused.append(f"{verb} {' '.join(words)}: {error!r}")
    await world.loop.rest(_STEP_SECONDS)
    await check_step(world)
    if took_effect:
        require(2, took_effect(world.seen[words[0]]), f"{verb} was acknowledged, and did not take effect")


def _errors_logged(stack):
    """Warnings are expected, and are kept off the terminal. An error is a fault."""
    errors, handler = [], logging.Handler(logging.ERROR)
    handler.emit = errors.append
    for name in ("cqnode", "asyncio"):
        stack.enter_context(patch.multiple(logging.getLogger(name), handlers=[handler], propagate=False))
    return errors


def _raise_first(errors):
    for error in errors:
        raise RuntimeError(error.getMessage()) from (error.exc_info[1] if error.exc_info else None)


def shorten(failure):
    """Drop steps for as long as the same promise breaks: first all that share a word, then one by one."""

    def without(dropped):
        kept = [step for place, step in enumerate(failure.steps) if not dropped(place, step)]
        if kept != failure.steps:
            try:
                play(failure.seed, kept)
            except Failure as shorter:
                if (shorter.promise or shorter.reason) == (failure.promise or failure.reason):
                    return shorter
        return failure

    for word, _ in Counter(" ".join(failure.steps).split()).most_common():
        failure = without(lambda _, step, word=word: word in step.split())
    for index in reversed(range(len(failure.steps))):
        failure = without(lambda place, _, index=index: place == index)
    return failure
