"""The prompts that teach an agent to use cq. The CLI, MCP and every host read them from here."""

from dataclasses import dataclass
from importlib.resources import files

from cqnode.schema.errors import NotFound

NAMES = ("skill", "reflect", "status")


@dataclass(frozen=True)
class Prompt:
    name: str
    description: str
    body: str
    source: str  # The whole Markdown file, front matter included.


def load(name: str) -> Prompt:
    if name not in NAMES:
        raise NotFound(f"There is no prompt named {name!r}. Choose from: {', '.join(NAMES)}.")
    source = files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    _, front_matter, body = source.split("---\n", 2)
    fields = dict(line.split(": ", 1) for line in front_matter.splitlines())
    return Prompt(name, fields["description"], body.lstrip(), source)
