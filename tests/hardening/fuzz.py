"""Coverage-guided fuzzing of one parser. It needs `pip install atheris`.

PYTHONPATH=tests python tests/hardening/fuzz.py "import file" -max_total_time=60
"""

import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cqnode"]):
    from support.mutations import mutated
    from support.parsers import PARSERS


def mutate(data, max_size, seed):
    dice = random.Random(seed)
    return atheris.Mutate(data, max_size) if dice.random() < 0.6 else mutated(dice, data)[:max_size]


if __name__ == "__main__":
    program, name, *options = sys.argv
    parser = PARSERS[name]
    with tempfile.TemporaryDirectory() as corpus:
        for number, sample in enumerate(parser.samples):
            Path(corpus, str(number)).write_bytes(sample)
        limits = ["-timeout=10", "-rss_limit_mb=512", "-max_len=20000"]
        atheris.Setup([program, *limits, *options, corpus], parser.takes, custom_mutator=mutate)
        atheris.Fuzz()
