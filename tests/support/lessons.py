"""Made-up lessons."""

import itertools
import json

_numbers = itertools.count(1)


def lesson(summary=None, domains=("testing",), **more):
    """A proposal's body. Unless given a summary, it differs from every other."""
    insight = {
        "summary": summary or f"Observation number {next(_numbers)}",
        "detail": more.pop("detail", "It was seen more than once."),
        "action": more.pop("action", "Check before relying on it."),
    }
    return {"domains": list(domains), "insight": insight, **more}


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
