import pytest

from simulation.playing import play
from simulation.stories import STEPS


@pytest.mark.parametrize("seed", range(8))
def test_promises_hold(seed):
    world = play(seed)
    assert world.done.total() > STEPS / 2, "most steps were refused, so little was tried"


def test_a_seed_always_takes_the_same_course():
    first, second = play(8), play(8)
    for name, sighting in first.seen.items():
        assert sighting.records
        assert list(sighting.records) == list(second.seen[name].records)
