import gc
import sys
import traceback
from collections import Counter

import click

import simulation
from simulation.playing import Failure, play, shorten


@click.command(help="\b\n" + simulation.__doc__.replace("\n\n", "\n\n\b\n"))
@click.option("--seeds", default="0", help="One seed, or a range such as 0:1000.")
@click.option("--script", type=click.File(), help="Play these steps, with the ids and keys of that seed.")
def main(seeds, script):
    first, _, end = seeds.partition(":")
    chosen = range(int(first), int(end or int(first) + 1))
    lines = script.read().splitlines() if script else None
    gc.freeze()
    failed, done = [], Counter()
    for played, seed in enumerate(chosen):
        if played and played % 10 == 0:
            click.echo(f"# {played - len(failed)} of {played} passed so far", err=True)
        try:
            done += play(seed, lines).done
        except Failure as failure:
            failed.append(seed)
            if failure.promise is None:
                traceback.print_exception(failure.__cause__)
            click.echo(f"# seed {seed}: {failure.reason}" if end or script else shorten(failure))
    click.echo(f"# {len(chosen) - len(failed)} of {len(chosen)} passed, with {dict(done.most_common())}")
    sys.exit(bool(failed))


main()
