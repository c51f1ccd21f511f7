"""The entries in Cursor's hooks.json."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from cqnode.node.agent.hook import EVENTS
from cqnode.node.agent.hosts import jsonc
from cqnode.node.agent.hosts.draft import Change, Mark, parsing
from cqnode.node.agent.hosts.launcher import powershell_join
from cqnode.node.agent.hosts.steps import NOT_OURS, Setup, section

_ARGUMENTS = ("_hook", "--host", "cursor")
_CALL = re.compile(rf"(?:& )?['\"]?(?P<program>.+?)['\"]? {' '.join(_ARGUMENTS)} ")
_join = powershell_join if sys.platform == "win32" else shlex.join


@dataclass(frozen=True)
class _Hook:
    index: int
    command: str
    is_ours: bool


@dataclass(frozen=True)
class HookEntries:
    path: Path
    state_dir: Path

    def install(self, setup: Setup) -> Change:
        text, reason = setup.draft.read(self.path), ""
        with parsing(self.path):
            for mode, event in EVENTS.items():
                command, keys = self._command(mode, setup), ("hooks", event)
                hooks, count = self._cq_hooks(text, mode, setup)
                if "version" not in jsonc.load(text):
                    text = jsonc.assign(text, ["version"], 1)
                if not all(hook.is_ours for hook in hooks):
                    reason = setup.take_over(self.path)
                for extra in reversed(hooks[1:]):
                    text = jsonc.remove(text, (*keys, extra.index))
                if not hooks or hooks[0].command != command:
                    text = jsonc.assign(text, (*keys, hooks[0].index if hooks else count, "command"), command)
        return Change(setup.draft.write(self.path, text).mark, self.path, reason)

    def uninstall(self, setup: Setup) -> Change:
        text, reason = setup.draft.read(self.path), ""
        with parsing(self.path):
            for mode, event in EVENTS.items():
                keys = ("hooks", event)
                for hook in reversed(self._cq_hooks(text, mode, setup)[0]):
                    if hook.is_ours:
                        text = jsonc.prune(jsonc.remove(text, (*keys, hook.index)), keys)
                    else:
                        reason = NOT_OURS
        if setup.draft.write(self.path, text).mark is Mark.CHANGED:
            return Change(Mark.REMOVED, self.path)
        return Change(Mark.SKIPPED if reason else Mark.SAME, self.path, reason)

    def _command(self, mode: str, setup: Setup) -> str:
        return _join([setup.launcher.binary, *_ARGUMENTS, "--mode", mode, "--state-dir", str(self.state_dir)])

    def _cq_hooks(self, text: str, mode: str, setup: Setup) -> tuple[list[_Hook], int]:
        """An event's hooks that run cqnode or cq, and how many hooks it has in all."""
        entries = section(jsonc.load(text), ("hooks", EVENTS[mode]), list)
        hooks = []
        for index, entry in enumerate(entries):
            match entry:
                case {"command": str(command)} if call := _CALL.match(command):
                    is_ours = command == self._command(mode, setup) or setup.launcher.is_ours(call["program"])
                    hooks.append(_Hook(index, command, is_ours))
        return hooks, len(entries)
