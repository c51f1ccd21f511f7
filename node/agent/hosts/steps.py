"""Setting up a host is a list of steps. Each can be repeated and undone, and touches only a draft."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from cqnode.node.agent.hosts.draft import Change, Draft, Mark
from cqnode.node.agent.hosts.launcher import Launcher
from cqnode.schema.errors import Conflict, Invalid

NOT_OURS = "its cq entry is not cqnode's"


@dataclass(frozen=True)
class Setup:
    draft: Draft
    launcher: Launcher
    replace: bool = False

    def take_over(self, path: Path) -> str:
        """Ask to replace an entry that cqnode did not write. Returns what to report."""
        if not self.replace:
            raise Conflict(
                f"{path} has an entry for upstream cq or another program. Use --replace to replace it."
            )
        return "replaced the entry for upstream cq or another program"


class Step(Protocol):
    def install(self, setup: Setup) -> Change | None: ...

    def uninstall(self, setup: Setup) -> Change | None: ...


@dataclass(frozen=True)
class Caution:
    """Reports a file that works against the set-up, and changes nothing."""

    path: Path
    applies: Callable[[str], object]
    reason: str

    def install(self, setup: Setup) -> Change | None:
        try:
            applies = self.applies(setup.draft.read(self.path))
        except (Invalid, ValueError, OSError) as error:
            return Change(Mark.SKIPPED, self.path, f"could not be checked: {error}")
        return Change(Mark.SKIPPED, self.path, self.reason) if applies else None

    def uninstall(self, setup: Setup) -> None:
        return None


def section[Container: (dict[str, Any], list[Any])](
    settings: Any, keys: Sequence[str], kind: type[Container]
) -> Container:
    """The object or array that the keys lead to, which is empty if it is missing."""
    for depth, key in enumerate(keys):
        if not isinstance(settings, dict):
            raise ValueError(f"{'.'.join(keys[:depth]) or 'the top level'} must be an object")
        if key not in settings:
            return kind()
        settings = settings[key]
    if not isinstance(settings, kind):
        raise ValueError(f"{'.'.join(keys)} must be an {'object' if kind is dict else 'array'}")
    return settings
