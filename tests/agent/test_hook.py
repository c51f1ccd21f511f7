"""Cursor's hook, fed the events of a conversation."""

import json
import os
import time

import pytest
from click.testing import CliRunner

from cqnode.node.cli.main import cli

FAILURE = {
    "conversation_id": "one",
    "tool_name": "Shell",
    "tool_input": {"command": "npm test"},
    "error_message": "timed out",
    "is_interrupt": False,
}
REPORT = "cq: previous tool Shell failed: timed out\n  input: npm test\n"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def fire(state):
    def fire(mode, event=FAILURE):
        stdin = event if isinstance(event, bytes) else json.dumps(event)
        arguments = ["_hook", "--host", "cursor", "--mode", mode, "--state-dir", str(state)]
        result = CliRunner().invoke(cli, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0
        return result

    return fire


def test_the_last_failure_is_reported_once_to_its_own_conversation(fire):
    fire("post-tool-use-failure", FAILURE | {"error_message": "an earlier failure"})
    fire("post-tool-use-failure")

    assert fire("post-tool-use").output == ""
    assert fire("stop", {"conversation_id": "two"}).output == ""
    assert fire("stop").output == REPORT
    assert fire("stop").output == ""


def test_the_agent_is_reminded_to_query_in_words_that_the_failed_tool_did_not_choose(fire):
    reminder = json.loads(fire("post-tool-use-failure").stdout)["additional_context"]

    assert "query cq" in reminder
    assert "timed out" not in reminder


def test_the_record_is_short_and_private(fire, state):
    fire(
        "post-tool-use-failure", FAILURE | {"tool_input": {"command": "é" * 201}, "error_message": "x" * 200}
    )

    record = state / "one-failure.json"
    assert json.loads(record.read_text()) == {
        "tool_name": "Shell",
        "input": "é" * 200 + "…",
        "error": "x" * 200,
    }
    assert (record.stat().st_mode & 0o777, state.stat().st_mode & 0o777) == (0o600, 0o700)


@pytest.mark.parametrize(
    ("tool", "given", "shown"),
    [
        ("Read", {"file_path": "a.py", "limit": 3}, "a.py"),
        ("Write", {"path": "a.py", "content": "pass"}, "a.py: pass"),
        ("Grep", {"pattern": "é"}, '{"pattern": "é"}'),
        ("Shell", ["ls"], '["ls"]'),
        ("Shell", {"command": "\x1b[2J\ud800"}, "\\u001b[2J?"),
    ],
)
def test_the_telling_part_of_the_input_is_shown(fire, tool, given, shown):
    fire("post-tool-use-failure", FAILURE | {"tool_name": tool, "tool_input": given})

    assert fire("stop").stdout.endswith(f"\n  input: {shown}\n")


@pytest.mark.parametrize(
    ("conversation", "stem"),
    [("../../a.b/", "a_b"), ("///", "session"), (7, "session"), ("x" * 999, "x" * 200)],
)
def test_any_conversation_id_names_a_file_in_the_state_folder(fire, state, conversation, stem):
    fire("post-tool-use-failure", FAILURE | {"conversation_id": conversation})

    assert [path.name for path in state.iterdir()] == [f"{stem}-failure.json"]


@pytest.mark.parametrize(
    "event",
    [
        pytest.param(FAILURE | {"is_interrupt": True}, id="interrupted"),
        pytest.param(FAILURE | {"tool_name": "", "error_message": None}, id="nothing to say"),
        pytest.param(FAILURE | {"padding": "x" * 2**20}, id="too large"),
        pytest.param(b"[" * 100_000, id="too deep"),
        pytest.param(b"\xff not json", id="not JSON"),
        pytest.param(b"[]", id="not an object"),
    ],
)
def test_other_events_leave_no_record(fire, state, event):
    assert fire("post-tool-use-failure", event).output == ""
    assert not state.exists()


@pytest.mark.parametrize("depth", range(10_000, 80_000, 10_000))
def test_an_input_too_deep_to_describe_does_not_fail_the_hook(fire, depth):
    """JSON is read to a greater depth than it is written, and both depend on the size of the stack."""
    event = b'{"tool_name": "Other", "tool_input": ' + b'{"a":' * depth + b"1" + b"}" * (depth + 1)
    assert fire("post-tool-use-failure", event).exit_code == 0


def test_powershell_may_put_a_byte_order_mark_first(fire):
    fire("post-tool-use-failure", json.dumps(FAILURE).encode("utf-8-sig"))

    assert fire("stop").output == REPORT


def test_a_new_session_clears_records_older_than_a_day(fire, state):
    state.mkdir()
    for name, hours in [("old-failure.json", 25), ("new-failure.json", 23), ("notes.json", 25)]:
        (state / name).touch()
        os.utime(state / name, (0, time.time() - hours * 3600))

    fire("session-start")

    assert {path.name for path in state.iterdir()} == {"new-failure.json", "notes.json"}


def test_an_unusable_state_folder_is_only_a_warning(fire, state):
    state.touch()

    assert fire("post-tool-use-failure").stderr.startswith("warning: ")
