"""The `cq` entry in a host's list of MCP servers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from cqnode.node.agent.hosts import jsonc
from cqnode.node.agent.hosts.draft import Change, Mark, parsing
from cqnode.node.agent.hosts.steps import NOT_OURS, Setup, section

NAME = "cq"
_VARIABLES = ("env", "env_vars", "envFile", "environment")

type Entry = dict[str, Any]


class Editor(Protocol):
    def load(self, text: str) -> Any: ...

    def assign(self, text: str, keys: Sequence[str], value: object) -> str: ...

    def remove(self, text: str, keys: Sequence[str]) -> str: ...


def plain(command: list[str]) -> Entry:
    return {"command": command[0], "args": command[1:]}


def stdio(command: list[str]) -> Entry:
    return {"type": "stdio", **plain(command)}


def local(command: list[str]) -> Entry:
    return {"type": "local", "command": command}


@dataclass(frozen=True)
class ServerEntry:
    paths: Sequence[Path]  # The names that the host accepts for the file. The first is the one to make.
    table: str
    shape: Callable[[list[str]], Entry]
    editor: Editor = jsonc
    preamble: Mapping[str, str] = field(default_factory=dict)

    def install(self, setup: Setup) -> Change:
        path, entry = self._find(setup)
        text, keys, reason = setup.draft.read(path), (self.table, NAME), ""
        command = _our_command(entry, setup)
        wanted = self.shape(setup.launcher.serve(command[1:]))
        with parsing(path):
            if not text:
                for key, value in self.preamble.items():
                    text = self.editor.assign(text, [key], value)
            if not entry:
                return setup.draft.write(path, self.editor.assign(text, keys, wanted))
            for key, value in wanted.items():
                if entry.get(key) != value:
                    text = self.editor.assign(text, (*keys, key), value)
            if not command:
                reason = setup.take_over(path)
                for key in entry.keys() - {*wanted, *_VARIABLES}:
                    text = self.editor.remove(text, (*keys, key))
        return Change(setup.draft.write(path, text).mark, path, reason)

    def uninstall(self, setup: Setup) -> Change:
        path, entry = self._find(setup)
        if not entry:
            return Change(Mark.SAME, path)
        if not _our_command(entry, setup):
            return Change(Mark.SKIPPED, path, NOT_OURS)
        with parsing(path):
            setup.draft.write(path, self.editor.remove(setup.draft.read(path), (self.table, NAME)))
        return Change(Mark.REMOVED, path)

    def _find(self, setup: Setup) -> tuple[Path, Entry]:
        """The file that holds the entry, or else the one that should."""
        paths = [path for path in self.paths if path.exists()] or self.paths
        for path in paths:
            with parsing(path):
                if entry := section(self.editor.load(setup.draft.read(path)), (self.table, NAME), dict):
                    return path, entry
        return paths[0], {}


def _our_command(entry: Entry, setup: Setup) -> list[str]:
    """The entry's program and arguments, or nothing if it does not run cqnode."""
    match entry:
        case {"command": [program, *arguments]} | {"command": program, "args": [*arguments]}:
            return [program, *map(str, arguments)] if setup.launcher.is_ours(str(program)) else []
    return []
