"""An agent's verbs. Those that cq has keep its flags and output."""

import sys
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import click

from cqnode.node.cli.client import heeded, on_client
from cqnode.node.cli.output import format_option, report, warn
from cqnode.node.client import AsyncClient, Preview, Status, Voted, lesson
from cqnode.node.client.answers import REVIEW_KEY, similarity_warnings, status_json
from cqnode.node.laptop.standing import age_text
from cqnode.schema.lessons import DEFAULT_RESULTS, MAX_RESULTS, FlagReason, Tier
from cqnode.schema.replies import KnowledgeUnit
from cqnode.schema.times import SECOND_MS

_DOMAINS_SHOWN = 8


def _options[Command: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


_context_options = _options(
    click.option("--language", "languages", multiple=True, help="Repeatable."),
    click.option("--framework", "frameworks", multiple=True, help="Repeatable."),
    click.option("--pattern", default="", help="A pattern, such as `retry` or `migration`."),
)
_lesson_options = _options(
    click.option("--summary", required=True, help="The surprising fact, in one sentence."),
    click.option("--detail", required=True, help="The symptom, the cause, and how it was checked."),
    click.option("--action", required=True, help="What to do."),
    click.option("--domain", "domains", required=True, multiple=True, help="A tag. Repeatable."),
    _context_options,
    click.option(
        "--tier",
        type=click.Choice([tier.value for tier in Tier], case_sensitive=False),
        help="local stays on this machine; public asks to publish it. Default: private, given a node.",
    ),
)


def _confidence(unit: KnowledgeUnit) -> str:
    return f"{unit['evidence']['confidence']:.0%}"


def _headline(unit: KnowledgeUnit) -> str:
    return f"[{unit['id']}] {' '.join(unit['insight']['summary'].split())}"


def _listed(unit: KnowledgeUnit) -> str:
    insight = unit["insight"]
    state = unit.get("extensions", {}).get(REVIEW_KEY)
    summary = " ".join(insight["summary"].splitlines())
    lines = [*insight["detail"].splitlines(), *f"Action: {insight['action']}".splitlines()]
    lines += [f"Not reviewed yet: this is your own proposal, and it is {state}."] if state else []
    # Every line is indented, so that no lesson's text can pass for the start of another.
    return f"[{unit['id']}] ({_confidence(unit)}) {summary}\n" + "".join(f"  {line}\n" for line in lines)


@click.command()
@click.option("--domain", "domains", multiple=True, help="A tag. Repeatable; required without --text.")
@click.option("--text", default="", help="An error message or a task, as plain text. With -, from stdin.")
@_context_options
@click.option("--limit", default=DEFAULT_RESULTS, help=f"Default: {DEFAULT_RESULTS}. At most {MAX_RESULTS}.")
@format_option
@on_client
async def query(client: AsyncClient, text: str, **asked: Any) -> None:
    """Find the lessons that fit some tags, some text, or both.

    \b
    Examples:
      cqnode query --domain sqlite --domain migrations --language python
      make 2>&1 | cqnode query --text - --format json
    """
    if text == "-":
        text = sys.stdin.buffer.read().decode(errors="replace")
    units = heeded(await client.query(text=text, **asked))
    report(units, "\n".join(map(_listed, units)) or "No matching knowledge units found.")


@click.command(epilog="Example: cqnode get ku_4f1c2e9ab7d04c35a1e8f60b92d37c58")
@click.argument("unit_id", metavar="ID")
@format_option
@on_client
async def get(client: AsyncClient, unit_id: str) -> None:
    """Show one lesson."""
    unit = heeded(await client.get(unit_id))
    report(unit, _listed(unit))


def _foreseen(preview: Preview) -> Iterator[str]:
    if preview["tier"] is Tier.LOCAL:
        yield "It would stay on this machine."
    else:
        asks = ", and ask to be published" * preview["nominated"]
        yield f"It would go to {preview.get('node', 'this node')} for review{asks}."
    if "existing" in preview:
        yield f"The same as: {preview['existing']}"
    yield from (f"Similar: {_headline(unit)}" for unit in preview["similar"])
    yield from (f"Concern: {c['kind']} in {c['field']}: {c['excerpt']!r}" for c in preview["concerns"])


@click.command()
@_lesson_options
@format_option
@on_client
async def preview(client: AsyncClient, tier: str | None, **written: Any) -> None:
    """Show what proposing a lesson would do, and store nothing."""
    foreseen = heeded(await client.preview(lesson(**written), tier))
    report(foreseen, "\n".join(_foreseen(foreseen)))


@click.command()
@_lesson_options
@format_option
@on_client
async def propose(client: AsyncClient, tier: str | None, **written: Any) -> None:
    """Put a lesson up for review. Offline, it is queued.

    \b
    Example:
      cqnode propose --domain sqlite --summary "VACUUM fails inside a transaction" \\
        --detail "Python's sqlite3 opens one implicitly." --action "Commit first."
    """
    proposed = heeded(await client.propose(lesson(**written), tier))
    for warning in similarity_warnings(proposed):
        warn(warning)
    report(proposed.unit, f"Proposed: {proposed.unit['id']}")


def _report_vote(voted: Voted, text: str) -> None:
    outcome = f"confidence: {_confidence(voted.unit)}" if voted.unit else "queued"
    report(voted.as_json(), f"{text} ({outcome})")


@click.command(epilog="Example: cqnode confirm ku_4f1c2e9ab7d04c35a1e8f60b92d37c58")
@click.argument("unit_id", metavar="ID")
@format_option
@on_client
async def confirm(client: AsyncClient, unit_id: str) -> None:
    """Say that a lesson held when you checked it."""
    voted = heeded(await client.confirm(unit_id))
    _report_vote(voted, f"Confirmed {voted.unit_id}")


@click.command(epilog='Example: cqnode flag ID --reason stale --detail "Fixed in 3.12"')
@click.argument("unit_id", metavar="ID")
@click.option(
    "--reason", required=True, type=click.Choice([one.value for one in FlagReason], case_sensitive=False)
)
@click.option("--detail", default="", help="What you saw. Only reviewers read it.")
@click.option("--duplicate-of", metavar="ID", help="The better unit. Required for a duplicate.")
@format_option
@on_client
async def flag(client: AsyncClient, unit_id: str, reason: str, **more: Any) -> None:
    """Say that a lesson is stale, incorrect or a duplicate."""
    voted = heeded(await client.flag(unit_id, reason, **more))
    _report_vote(voted, f"Flagged {voted.unit_id} as {reason}")


def _sections(status: Status) -> Iterator[list[str]]:
    yield [f"Knowledge units: {status['total_count']}"]
    if tiers := [f"  {tier:20} {count}" for tier in Tier if (count := status["tier_counts"].get(tier))]:
        yield ["By tier:", *tiers]
    if recent := status["recent"]:
        yield ["Recent:", *(f"  {_headline(unit)}" for unit in recent)]
    buckets = sorted(status["confidence_distribution"].items())
    yield ["Confidence distribution:", *(f"  {bucket:10} {count}" for bucket, count in buckets)]
    if domains := sorted(status["domain_counts"].items(), key=lambda one: (-one[1], one[0])):
        largest = ", ".join(f"{name} ({count})" for name, count in domains[:_DOMAINS_SHOWN])
        more = f" ... +{len(domains) - _DOMAINS_SHOWN} more" * (len(domains) > _DOMAINS_SHOWN)
        yield [f"Domains: {len(domains)} total", f"  {largest}{more}"]
    if (outbox := status.get("outbox")) and ("node" in status or any(outbox.values())):
        counts = [
            f"{count} {name}" for name, count in outbox.items() if count or name in ("queued", "parked")
        ]
        yield [
            f"Node: {status.get('node', 'none')}",
            f"Outbox: {', '.join(counts)}",
            f"Replica: {_replica(status)}",
        ]


def _replica(status: Status) -> str:
    if not (replica := status.get("replica")):
        return "none"
    if "age_seconds" not in replica:
        return "incomplete. Run `cqnode sync`"
    return f"{replica['organisation']}, synced {age_text(replica['age_seconds'] * SECOND_MS)} ago"


@click.command(epilog="Example: cqnode status --format json")
@format_option
@on_client
async def status(client: AsyncClient) -> None:
    """Count the units, and show the outbox and the replica's age."""
    answer = await client.status()
    report(status_json(answer), "\n\n".join(map("\n".join, _sections(heeded(answer)))))
