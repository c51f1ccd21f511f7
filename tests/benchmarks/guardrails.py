"""Measure the guardrails on a JSON Lines file of proposals: alarms, speed and worst-case scaling.

python tests/benchmarks/guardrails.py lessons.jsonl [--show]
"""

import argparse
import json
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from cqnode.node.guardrails.secrets import refuse_secrets
from cqnode.node.guardrails.warning_rules import Kind
from cqnode.node.guardrails.warnings import needs_review, warnings_for
from cqnode.schema.errors import Invalid

UNIT_FIELDS = ("domains", "insight", "context", "extensions")
TYPICAL_BYTES = range(600, 801)
REPEATS = (
    "a", " ", "1", "a.", "a-", "a@", "eyJ", "sk-", "://a:", "password=", "password=changeme ", "token=aB1",
    "password='aaaaaa'", "token=aaaaaaaaaaaaaaaa ", "curl ", "curl -u a:aaaaaa ", "mysql -a -paaaaaa ", "| ",
    "ignore all ", "PRIVATE KEY-----", "PRIVATE KEY-----Comment:", " me@example.com", "a.docker.internal ",
    "/home/user ", "10.0.0.0 ", "4111 ", "\u200b", "\u0301\u0316", "\ufdfa", "\U0001f468\u200d", "\u6f22",
)  # fmt: skip


def refuse(unit):
    with suppress(Invalid):
        refuse_secrets(unit)


CHECKS = {"refuse_secrets": refuse, "needs_review": needs_review, "warnings_for": warnings_for}


def seconds_each(check, units, rounds=5):
    def one_round():
        start = time.process_time()
        for unit in units:
            check(unit)
        return (time.process_time() - start) / len(units)

    return min(one_round() for _ in range(rounds))


def report_alarms(units, show):
    alarms = Counter()
    for line, unit in enumerate(units, 1):
        warnings = warnings_for(unit)
        alarms.update({warning.kind for warning in warnings})
        alarms.update({"any warning": bool(warnings), "needs review": needs_review(unit)})
        try:
            refuse_secrets(unit)
        except Invalid:
            alarms["refused"] += 1
        for warning in warnings if show else ():
            print(line, *warning, sep="\t")
    for name in ("refused", "needs review", "any warning", *Kind):
        print(f"{name:20}{alarms[name]:6} of {len(units)}  {alarms[name] / len(units):.2%}")


def report_speed(units):
    sizes = [len(json.dumps(unit)) for unit in units]
    typical = [unit for unit, size in zip(units, sizes, strict=True) if size in TYPICAL_BYTES] or units
    print(f"\nmicroseconds: {len(typical)} units near 700 bytes, all (mean {sum(sizes) // len(units)})")
    for name, check in CHECKS.items():
        print(f"{name:20}{seconds_each(check, typical) * 1e6:8.1f}{seconds_each(check, units) * 1e6:8.1f}")


def hostile_units(size):
    """Units with `size` characters of one awkward shape, by name."""
    texts = {ascii(piece): piece * (size // len(piece)) for piece in REPEATS}
    texts["one long password"] = "password=" + "aB" * (size // 2)
    texts["all repeats, shuffled"] = "".join(random.Random(size).choices(REPEATS, k=size))[:size]
    units = {name: {"insight": {"detail": text}} for name, text in texts.items()}
    units["many short extensions"] = {"extensions": {"a:b": ["\u200b"] * (size // 6)}}
    units["a long key over many values"] = {"extensions": {"a" * (size // 2): ["\u200b"] * (size // 12)}}
    return units


def report_scaling(size):
    small, large = hostile_units(size // 4), hostile_units(size)
    print(f"\nhostile text of {size} characters; growth is from a quarter of that, so 4 is linear")
    for name, check in CHECKS.items():
        times = {shape: seconds_each(check, [unit], rounds=3) for shape, unit in large.items()}
        growth = {
            shape: times[shape] / seconds_each(check, [unit], rounds=3) for shape, unit in small.items()
        }
        slowest, steepest = max(times, key=times.get), max(growth, key=growth.get)
        print(
            f"{name:20}{times[slowest] * 1e3:6.1f} ms ({slowest}), growth {growth[steepest]:.1f} ({steepest})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path, help="one proposal a line")
    parser.add_argument("--show", action="store_true", help="list each warning with its line number")
    arguments = parser.parse_args()
    with arguments.file.open(encoding="utf-8") as lines:
        units = [{name: row[name] for name in UNIT_FIELDS if name in row} for row in map(json.loads, lines)]
    report_alarms(units, arguments.show)
    report_speed(units)
    for size in (10_000, 16_384):
        report_scaling(size)


if __name__ == "__main__":
    main()
