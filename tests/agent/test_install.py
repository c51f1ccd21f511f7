"""`cqnode install`, run as a person would run it, in a home folder of its own."""

import hashlib
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cqnode.node.agent import prompts
from cqnode.node.agent.hosts.draft import Draft
from cqnode.node.agent.hosts.launcher import powershell_join
from cqnode.schema.errors import Conflict

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The expected paths are those of Linux.")

BIN = str(Path(sys.executable).with_name("cqnode"))
EVERY_HOST = "claude,codex,copilot,cursor,devin-desktop,opencode,pi"
SERVER = {"command": BIN, "args": ["mcp"]}
SKILL = ".agents/skills/cq/SKILL.md"

COMMENTED_JSON = """\
// My servers
{
\t"mcpServers": {
\t\t"zeta": { "url": "https://example.com/*/mcp" }, // café
\t\t/* "off": {}, */
\t},
\t"alpha": 1.50
}
"""
COMMENTED_TOML = '# Mine\nmodel = "large"\n\n[mcp_servers.zeta] # café\ncommand = "z"\n\n# Last\n[alpha]\n'


class Home:
    def __init__(self, path):
        self.path = path

    def install(self, hosts, *flags, status=0, binary=BIN, **variables):
        environment = {"HOME": str(self.path), "PYTHONUTF8": "1"} | variables
        command = [binary, "install", "--target", hosts, *flags]
        done = subprocess.run(command, env=environment, cwd=self.path, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return (done.stderr if status else done.stdout).replace(f"{self.path}/", "")

    def put(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def text(self, name):
        return (self.path / name).read_bytes().decode()

    def data(self, name):
        return (tomllib if name.endswith(".toml") else json).loads(self.text(name))

    def files(self):
        paths = [path for path in self.path.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.path)): path.read_bytes() for path in paths}


@pytest.fixture
def home(tmp_path):
    path = tmp_path / "Zoë O'Neil"
    path.mkdir()
    return Home(path)


def test_each_host_gets_its_own_format(home):
    home.install(EVERY_HOST)

    assert home.data(".claude.json") == {"mcpServers": {"cq": {"type": "stdio", **SERVER}}}
    assert home.data(".codex/config.toml") == {"mcp_servers": {"cq": SERVER}}
    assert home.data(".config/Code/User/mcp.json") == {"servers": {"cq": {"type": "stdio", **SERVER}}}
    assert home.data(".cursor/mcp.json") == {"mcpServers": {"cq": SERVER}}
    assert home.data(".codeium/windsurf/mcp_config.json") == {"mcpServers": {"cq": SERVER}}
    assert home.data(".config/opencode/opencode.json") == {
        "$schema": "https://opencode.ai/config.json",
        "mcp": {"cq": {"type": "local", "command": [BIN, "mcp"]}},
    }
    assert home.text(SKILL) == home.text(".claude/skills/cq/SKILL.md") == prompts.load("skill").source
    assert '\napplyTo: "**"\n---\n' in home.text(".copilot/instructions/cq.instructions.md")
    assert "\nalwaysApply: true\n---\n" in home.text(".cursor/rules/cq.mdc")
    assert "\nagent: build\n---\n" in home.text(".config/opencode/commands/reflect.md")
    for folder in (".codex", ".config/opencode", ".pi/agent"):
        assert "Load the `cq` skill" in home.text(f"{folder}/AGENTS.md")
    for prefix in (".claude/commands/cq-", ".config/opencode/commands/", ".pi/agent/prompts/cq-"):
        for name in ("reflect", "status"):
            assert home.text(f"{prefix}{name}.md").endswith(prompts.load(name).body)


def test_a_second_run_writes_nothing(home):
    home.install(EVERY_HOST)
    before = {path: path.stat().st_mtime_ns for path in home.path.rglob("*")}

    report = home.install(EVERY_HOST)

    assert {line.split()[0] for line in report.splitlines() if line.startswith(" ")} == {"="}
    assert {path: path.stat().st_mtime_ns for path in home.path.rglob("*")} == before


@pytest.mark.parametrize("flags", [[], ["--uninstall"]])
def test_a_dry_run_foretells_the_real_one(home, flags):
    home.install("cursor")
    before = home.files()

    foretold = home.install(EVERY_HOST, "--dry-run", *flags)

    assert home.files() == before
    assert home.install(EVERY_HOST, *flags) == foretold
    assert home.files() != before


def test_uninstalling_leaves_the_shared_skill_and_empty_settings(home):
    assert "-" not in home.install(EVERY_HOST, "--uninstall").split()
    assert home.files() == {}
    home.install(EVERY_HOST)

    assert "  - .cursor/hooks.json\n" in home.install(EVERY_HOST, "--uninstall")

    left = home.files()
    assert {name for name in left if b"cq" in left[name]} == {
        SKILL,
        ".agents/skills/.cq-install-manifest.json",
    }
    assert home.data(".cursor/hooks.json") == {"version": 1, "hooks": {}}
    assert ".codex/AGENTS.md" not in left


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")], ids=["unix", "windows"])
def test_a_persons_files_come_back_byte_for_byte(home, bom, newline):
    originals = {
        ".cursor/mcp.json": COMMENTED_JSON,
        ".cursor/hooks.json": '{\n  "version": 1,\n  "hooks": {\n    "stop": [{"command": "say"}]\n  }\n}',
        ".codex/config.toml": COMMENTED_TOML,
        ".codex/AGENTS.md": "# Mine\n\nKeep `<!-- cq:start -->` out of commits.\n",
    }
    originals = {name: bom + text.replace("\n", newline) for name, text in originals.items()}
    for name, text in originals.items():
        home.put(name, text)

    home.install("cursor,codex")
    for name, text in originals.items():
        installed = home.text(name)
        characters = iter(installed)
        assert BIN in installed
        assert all(character in characters for character in text)
        assert installed.count("\n") == installed.count(newline)

    home.install("cursor,codex", "--uninstall")
    assert {name: home.text(name) for name in originals} == originals


def test_symlinks_and_modes_survive(home):
    settings, notes = home.put("dotfiles/codex.toml", ""), home.put("dotfiles/AGENTS.md", "")
    settings.chmod(0o640)
    links = {".codex/config.toml": settings, ".codex/AGENTS.md": notes, ".pi/agent/AGENTS.md": notes}
    for name, target in links.items():
        (home.path / name).parent.mkdir(parents=True, exist_ok=True)
        (home.path / name).symlink_to(target)

    assert "= .pi/agent/AGENTS.md" in home.install("codex,pi")
    assert BIN in settings.read_text()
    home.install("codex,pi", "--uninstall")

    assert {name: (home.path / name).readlink() for name in links} == links
    assert (settings.stat().st_mode & 0o777, notes.read_text()) == (0o640, "")


def test_opencode_jsonc_is_edited_where_it_exists(home):
    home.put(".config/opencode/opencode.jsonc", "// Nothing yet")
    home.install("opencode")
    assert home.text(".config/opencode/opencode.jsonc").startswith('// Nothing yet\n{\n  "mcp": {')

    home.put(".config/opencode/opencode.json", "{}")
    assert "= .config/opencode/opencode.jsonc" in home.install("opencode")


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("cursor", ".cursor/mcp.json", '{\n"a": 1\n"b": 2}', "line 3 column 1"),
        ("cursor", ".cursor/mcp.json", "[]", "the top level must be an object"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": []}', "mcpServers must be an object"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {}, "mcpServers": {}}', "appears twice"),
        ("cursor", ".cursor/mcp.json", "{}".encode("utf-16"), "Save it as UTF-8"),
        ("cursor", ".cursor/hooks.json", '{"hooks": {"stop": {}}}', "hooks.stop must be an array"),
        ("cursor", ".cursor/rules/.cq-install-manifest.json", "{", "Delete it"),
        ("codex", ".codex/config.toml", "model = large", "line 1"),
        ("codex", ".codex/AGENTS.md", "<!-- cq:start -->\nMy own notes\n", "<!-- cq:end -->"),
    ],
)
def test_a_file_that_cannot_be_parsed_stops_its_host_and_no_other(home, host, name, content, cause):
    before = home.put(name, content).read_bytes()

    error = home.install(f"{host},devin-desktop", status=1)

    assert name in error and cause in error
    assert {path: data for path, data in home.files().items() if path.startswith(f".{host}")} == {
        name: before
    }
    assert home.data(".codeium/windsurf/mcp_config.json") == {"mcpServers": {"cq": SERVER}}


def test_a_read_only_file_is_not_replaced(home):
    path = home.put(".cursor/mcp.json", "{}")
    path.chmod(0o444)

    assert "read-only" in home.install("cursor", status=1)
    assert path.read_text() == "{}"


def test_what_a_running_host_has_just_written_is_not_overwritten(home):
    path = home.put(".claude.json", "{}")
    draft = Draft()
    draft.write(path, "ours")
    path.write_text("theirs")

    with pytest.raises(Conflict, match="just changed"):
        draft.save()
    assert path.read_text() == "theirs"


def test_a_moved_binary_replaces_its_old_entries(home):
    link = home.path / "old bin/cqnode"
    link.parent.mkdir()
    link.symlink_to(BIN)
    home.install(EVERY_HOST, binary=link)
    assert home.data(".cursor/mcp.json")["mcpServers"]["cq"]["command"] == str(link)
    link.unlink()

    home.install(EVERY_HOST)
    moved = home.files()

    shutil.rmtree(home.path)
    home.path.mkdir()
    home.install(EVERY_HOST)
    assert moved == home.files()


def test_a_persons_additions_to_our_entry_survive(home):
    entry = {"command": "/old/cqnode", "args": ["mcp", "--home", "/old", "--policy", "strict"], "timeout": 9}
    home.put(".claude.json", {"mcpServers": {"cq": entry}})

    home.install("claude", "--home", "work")

    arguments = ["mcp", "--policy", "strict", "--home", f"{home.path}/work"]
    expected = {"command": BIN, "args": arguments, "timeout": 9, "type": "stdio"}
    assert home.data(".claude.json")["mcpServers"]["cq"] == expected


def test_a_host_without_mcp_is_told_the_home_folder(home):
    home.install("pi", "--home", "/srv/my cq")

    assert f"`{BIN} --home '/srv/my cq'`" in home.text(".pi/agent/AGENTS.md")


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("codex", ".codex/config.toml", '[mcp_servers.cq]\ncommand = "/upstream/cq"\nargs = ["mcp"]\n'),
        ("opencode", ".config/opencode/opencode.json", {"mcp": {"cq": {"command": ["/upstream/cq", "mcp"]}}}),
        ("copilot", ".config/Code/User/mcp.json", {"servers": {"cq": {"type": "http", "url": "/upstream"}}}),
        (
            "cursor",
            ".cursor/hooks.json",
            {"hooks": {"stop": [{"command": "/upstream/cq _hook --host cursor -"}] * 2}},
        ),
        ("pi", ".pi/agent/AGENTS.md", "<!-- cq:start -->\nRun /upstream/cq\n<!-- cq:end -->\n"),
    ],
)
def test_an_upstream_entry_is_reported_and_replaced_only_on_request(home, host, name, content):
    home.put(name, content)
    before = home.files()

    assert f"{name} has an entry for upstream cq" in home.install(host, status=1)
    assert f"! {name}" in home.install(host, "--uninstall")
    assert home.files() == before

    assert f"~ {name} (replaced" in home.install(host, "--replace")
    assert "/upstream" not in home.text(name)
    assert f"= {name}\n" in home.install(host)


def test_replacing_an_entry_keeps_its_variables(home):
    variables = {"env": {"CQ_ADDR": "https://cq.example"}}
    home.put(
        ".cursor/mcp.json", {"mcpServers": {"cq": {"command": "uvx", "args": ["cq", "mcp"], **variables}}}
    )

    home.install("cursor", "--replace")

    assert home.data(".cursor/mcp.json") == {"mcpServers": {"cq": SERVER | variables}}


def test_files_that_work_against_the_set_up_are_reported(home):
    home.put(".claude/settings.json", {"enabledPlugins": {"cq@cq": True}})
    home.put(".codex/AGENTS.override.md", "Mine")
    home.put(".claude/CLAUDE.md", "Mine")

    report = home.install("claude,codex,opencode")

    assert "claude plugin uninstall cq@cq" in report
    assert "! .codex/AGENTS.override.md" in report
    assert "! .claude/CLAUDE.md" in report


def test_an_edited_file_is_neither_overwritten_nor_removed(home):
    name = ".pi/agent/prompts/cq-reflect.md"
    home.install("pi")
    edited = home.text(name) + "Answer in Welsh.\n"
    home.put(name, edited)

    assert f"! {name}" in home.install("pi")
    assert f"! {name}" in home.install("pi", "--uninstall")
    assert home.text(name) == edited


def test_an_unedited_file_of_upstreams_is_updated_but_never_removed(home):
    name, old = ".pi/agent/prompts/cq-status.md", b"Call cq.\n"
    home.put(name, old)
    listed = {"path": "cq-status.md", "sha256": hashlib.sha256(old).hexdigest()}
    home.put(".pi/agent/prompts/.cq-install-manifest.json", {"files": [listed]})

    assert f"! {name}" in home.install("pi", "--uninstall")
    assert f"~ {name}" in home.install("pi")


def test_no_key_or_address_is_written(home):
    home.install(EVERY_HOST, CQ_API_KEY="cqa.v1.hunter2", CQ_ADDR="https://hunter2.example")

    assert b"hunter2" not in b"".join(home.files().values())


@pytest.mark.parametrize(
    ("host", "variable", "name"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("copilot", "XDG_CONFIG_HOME", "Code/User/mcp.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("opencode", "OPENCODE_CONFIG_DIR", "opencode.json"),
        ("pi", "PI_CODING_AGENT_DIR", "AGENTS.md"),
    ],
)
def test_a_hosts_own_variable_moves_its_files(home, host, variable, name):
    home.install(host, CQ_INSTALL_BINARY="/opt/wrapper", **{variable: f"{home.path}/elsewhere"})

    assert "/opt/wrapper" in home.text(f"elsewhere/{name}")


def test_the_installed_hooks_run_in_a_shell(home):
    home.install("cursor")
    hooks = home.data(".cursor/hooks.json")["hooks"]
    event = json.dumps({"tool_name": "Shell", "error_message": "no such file"})

    for name in ("sessionStart", "postToolUse", "postToolUseFailure", "stop"):
        [hook] = hooks[name]
        output = subprocess.check_output(hook["command"], shell=True, input=event, text=True, env={})

    assert output.startswith("cq: previous tool Shell failed: no such file\n")
    assert (home.path / ".cursor/cq-hook-state").is_dir()


def test_windows_hooks_are_quoted_for_powershell():
    assert powershell_join([r"C:\bin\cqnode.exe", "$a"]) == r"C:\bin\cqnode.exe '$a'"
    assert powershell_join([r"C:\O'Neil\cqnode.exe", "_hook"]) == r"& 'C:\O''Neil\cqnode.exe' _hook"


@pytest.mark.parametrize(
    ("arguments", "variables", "remedy"),
    [
        (["pi,emacs"], {}, "Choose from: claude"),
        ([","], {}, "Choose from: claude"),
        (["pi", "--project", "."], {}, "Leave out --project"),
        (["pi"], {"CQ_INSTALL_BINARY": "cqnode"}, "absolute path"),
    ],
)
def test_a_mistaken_command_changes_nothing(home, arguments, variables, remedy):
    assert remedy in home.install(*arguments, status=1, **variables)
    assert home.files() == {}
