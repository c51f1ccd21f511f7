"""What each host needs, and where it looks for it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from cqnode.node.agent import prompts
from cqnode.node.agent.hosts import jsonc, toml
from cqnode.node.agent.hosts.block import Block
from cqnode.node.agent.hosts.hook_entries import HookEntries
from cqnode.node.agent.hosts.instructions import command, rule
from cqnode.node.agent.hosts.owned_file import OwnedFile
from cqnode.node.agent.hosts.server_entry import ServerEntry, local, plain, stdio
from cqnode.node.agent.hosts.steps import Caution, Step, section

_COMMANDS = ("reflect", "status")


def _claude(home: Path) -> list[Step]:
    folder = _folder("CLAUDE_CONFIG_DIR", home / ".claude")
    return [
        ServerEntry([_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json"], "mcpServers", stdio),
        _skill(folder),
        *(OwnedFile(folder / "commands", f"cq-{name}.md", command(name)) for name in _COMMANDS),
        Caution(
            folder / "settings.json",
            lambda text: section(jsonc.load(text), ["enabledPlugins"], dict).get("cq@cq"),
            "upstream cq's plugin is enabled too; remove it with `claude plugin uninstall cq@cq`",
        ),
    ]


def _codex(home: Path) -> list[Step]:
    folder = _folder("CODEX_HOME", home / ".codex")
    return [
        ServerEntry([folder / "config.toml"], "mcp_servers", plain, editor=toml),
        _shared_skill(home),
        Block(folder / "AGENTS.md"),
        Caution(folder / "AGENTS.override.md", str.strip, "Codex reads this file in place of AGENTS.md"),
    ]


def _copilot(home: Path) -> list[Step]:
    settings = {
        "darwin": home / "Library/Application Support",
        "win32": _folder("APPDATA", home / "AppData/Roaming"),
    }.get(sys.platform, _xdg_config(home))
    return [
        ServerEntry([settings / "Code/User/mcp.json"], "servers", stdio),
        _shared_skill(home),
        OwnedFile(home / ".copilot/instructions", "cq.instructions.md", rule('applyTo: "**"')),
    ]


def _cursor(home: Path) -> list[Step]:
    folder = home / ".cursor"
    return [
        ServerEntry([folder / "mcp.json"], "mcpServers", plain),
        _shared_skill(home),
        OwnedFile(folder / "rules", "cq.mdc", rule("alwaysApply: true")),
        HookEntries(folder / "hooks.json", state_dir=folder / "cq-hook-state"),
    ]


def _devin_desktop(home: Path) -> list[Step]:
    return [
        ServerEntry([home / ".codeium/windsurf/mcp_config.json"], "mcpServers", plain),
        _shared_skill(home),
    ]


def _opencode(home: Path) -> list[Step]:
    folder = _folder("OPENCODE_CONFIG_DIR", _xdg_config(home) / "opencode")
    return [
        ServerEntry(
            [folder / "opencode.json", folder / "opencode.jsonc"],
            "mcp",
            local,
            preamble={"$schema": "https://opencode.ai/config.json"},
        ),
        _shared_skill(home),
        Block(folder / "AGENTS.md"),
        *(OwnedFile(folder / "commands", f"{name}.md", command(name, "agent: build")) for name in _COMMANDS),
        Caution(
            home / ".claude/CLAUDE.md",
            lambda text: text and not (folder / "AGENTS.md").exists(),
            "OpenCode stops reading this file once it has an AGENTS.md; copy over what you need",
        ),
    ]


def _pi(home: Path) -> list[Step]:
    folder = _folder("PI_CODING_AGENT_DIR", home / ".pi/agent")
    return [
        _shared_skill(home),
        Block(folder / "AGENTS.md"),
        *(OwnedFile(folder / "prompts", f"cq-{name}.md", command(name)) for name in _COMMANDS),
    ]


HOSTS: dict[str, Callable[[Path], list[Step]]] = {
    "claude": _claude,
    "codex": _codex,
    "copilot": _copilot,
    "cursor": _cursor,
    "devin-desktop": _devin_desktop,
    "opencode": _opencode,
    "pi": _pi,
}


def _skill(folder: Path, *, shared: bool = False) -> Step:
    return OwnedFile(folder / "skills", "cq/SKILL.md", prompts.load("skill").source, shared)


def _shared_skill(home: Path) -> Step:
    return _skill(home / ".agents", shared=True)


def _xdg_config(home: Path) -> Path:
    return _folder("XDG_CONFIG_HOME", home / ".config")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
