"""What commands print. Results go to stdout, everything else to stderr, and users' text stays text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
from pydantic_core import to_json

# Control characters other than tab and line feed, and the characters that reorder text on screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Show as escapes the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def format_option[Command: Callable[..., Any]](command: Command) -> Command:
    """Add `--format text|json` and `--json`, which `report` obeys."""

    def choose(context: click.Context, _: click.Parameter, value: object) -> None:
        if value in (True, "json"):
            context.meta["json"] = True

    shared: dict[str, Any] = {"expose_value": False, "callback": choose}
    as_json = click.option("--json", is_flag=True, help="The same as --format json.", **shared)
    formats = click.option("--format", type=click.Choice(["text", "json"]), help="Default: text.", **shared)
    return formats(as_json(command))


def report(result: object, text: str) -> None:
    """Print a command's result in the format that was asked for."""
    if click.get_current_context().meta.get("json"):
        say(to_json(result, indent=2, exclude_none=True).decode())
    elif text:
        say(text)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, one line a row, never cut short, so that ids can be copied."""
    lines = [
        headings,
        *([" ".join(str("-" if cell in (None, "") else cell).split()) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def labelled(facts: Mapping[str, object]) -> str:
    """One line for each fact that has a value."""
    width = max(map(len, facts)) + 2
    return "\n".join(
        f"{label + ':':{width}}{' '.join(str(value).split())}" for label, value in facts.items() if value
    )


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A progress bar on stderr, when that is a terminal. Yields a function that advances it."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
