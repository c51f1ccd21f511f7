import subprocess
import sys
from pathlib import Path

from support.commands import environment

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_two_organisations_share_lessons():
    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / "two_organisations.py"], env=environment(), text=True
    )
    assert printed.count("Globex reads, from acme:") == 2
    assert "Acme sees 3 such lessons, and Globex 2" in printed
    assert "its confidence at Acme is 0.6" in printed
    assert "it is gone from Globex" in printed
