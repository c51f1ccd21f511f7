"""`config.toml`, variables and `config show`."""

import pytest

from cqnode.node.settings import load_settings
from cqnode.schema.errors import Invalid
from support.commands import cqnode


def settings_from(tmp_path, content, environment=None, options=None):
    (tmp_path / "config.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_settings(tmp_path / "config.toml", environment or {}, options or {})[0]


def test_options_beat_variables_which_beat_the_file(tmp_path):
    variables = {"CQNODE_PORT": "2", "CQNODE_NAME": "variable", "CQNODE_MCP_POLICY": "strict"}
    settings = settings_from(tmp_path, 'port = 1\nname = "file"\nstale_after = "2d"', variables, {"port": 3})
    assert (settings.port, settings.name, settings.stale_after) == (3, "variable", 2 * 24 * 3600 * 1000)
    assert settings.mcp.policy == "strict"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert settings_from(tmp_path, "\ufeffport = 1\r\n\r\nrepeat_vote_window = 0\r\n").port == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prot = 1", "no setting named prot. Did you mean port?"),
        ("[mcp]\npolicies = 1", "no setting named mcp.policies. Did you mean mcp.policy?"),
        ('port = "many"', "config.toml: port: Input should be a valid integer"),
        ('anonymous_read = "yes"', "anonymous_read: Input should be 'none', 'public' or 'all'"),
        ('stale_after = "soon"', "stale_after: 'soon' is not a duration"),
        ("port = ", "is not TOML in UTF-8"),
        ("port = 1".encode("utf-16"), "is not TOML in UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(Invalid) as refusal:
        settings_from(tmp_path, content)
    assert message in str(refusal.value)


async def test_config_show_names_each_source_and_no_secret(tmp_path):
    (tmp_path / "config.toml").write_text('database_url = "postgresql://cq:hunter2@localhost/cq"')
    shown = (await cqnode(tmp_path, "config", "show", env={"CQNODE_PORT": 4000})).out
    assert ["port", "4000", "CQNODE_PORT"] in [line.split() for line in shown.splitlines()]
    assert "hunter2" not in shown
    refusal = await cqnode(tmp_path, "config", "show", env={"CQNODE_PORT": "x"}, code=1)
    assert refusal.err.startswith("Error: Bad setting in CQNODE_PORT")
