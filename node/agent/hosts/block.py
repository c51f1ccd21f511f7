"""A marked section in an instructions file that the person also writes in."""

import re
from dataclasses import dataclass
from pathlib import Path

from cqnode.node.agent.hosts.draft import Change, Mark, parsing
from cqnode.node.agent.hosts.instructions import standing_instructions
from cqnode.node.agent.hosts.steps import NOT_OURS, Setup

START = "<!-- cq:start -->"
END = "<!-- cq:end -->"
_SIGNATURE = "<!-- Written by `cqnode install`, which replaces this section. -->"
_MARKER = re.compile(rf"^({START}|{END})(?=[ \t\r]*$)", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    path: Path

    def install(self, setup: Setup) -> Change:
        before, block, after = self._split(setup)
        reason = setup.take_over(self.path) if block and _SIGNATURE not in block else ""
        if not block:
            before, after = before and before.removesuffix("\n") + "\n\n", "\n"
        block = f"{START}\n{_SIGNATURE}\n{standing_instructions(setup.launcher)}{END}"
        return Change(setup.draft.write(self.path, before + block + after).mark, self.path, reason)

    def uninstall(self, setup: Setup) -> Change:
        before, block, after = self._split(setup)
        if not block:
            return Change(Mark.SAME, self.path)
        if _SIGNATURE not in block:
            return Change(Mark.SKIPPED, self.path, NOT_OURS)
        if before.endswith("\n\n"):
            before = before[:-1]
        if rest := before + after.removeprefix("\n"):
            setup.draft.write(self.path, rest)
        else:
            setup.draft.delete(self.path)  # Even an empty file hides the one that a host would fall back on.
        return Change(Mark.REMOVED, self.path)

    def _split(self, setup: Setup) -> tuple[str, str, str]:
        text = setup.draft.read(self.path)
        markers = list(_MARKER.finditer(text))
        if not markers:
            return text, "", ""
        with parsing(self.path):
            if [marker[0] for marker in markers] != [START, END]:
                raise ValueError(f"expected one {START} and then one {END}")
        start, end = markers[0].start(), markers[1].end()
        return text[:start], text[start:end], text[end:]
