import pytest

from support.sockets import Wires


@pytest.fixture
def wires():
    with Wires() as opened:
        yield opened
