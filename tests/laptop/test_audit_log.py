"""The audit log's size, and its failures."""

from cqnode.node.agent import audit
from cqnode.node.agent.mcp.calls import call_tool
from cqnode.node.agent.policy import McpSettings
from support.laptops import found


async def test_it_is_rotated_by_size_and_summed_across_its_backups(open_client, home):
    client, settings = await open_client(), McpSettings(audit_max_bytes=1024, audit_backups=2)
    for _ in range(30):
        await call_tool(client, settings, "status", {})
    logs = sorted(home.glob("audit.log*"))
    assert [log.name for log in logs] == ["audit.log", "audit.log.1", "audit.log.2"]
    assert all(log.stat().st_size < 2048 and log.stat().st_mode & 0o077 == 0 for log in logs)
    kept = sum(len(log.read_bytes().splitlines()) for log in logs)

    with logs[0].open("ab") as log:
        log.write(b'\r\n{"timestamp": "torn by a cra\xff\n')
    summary = audit.summarise(client.home)
    assert (summary["allowed"], summary["denied"], summary["unreadableLines"]) == (kept, 0, 1)


async def test_nothing_runs_if_it_cannot_be_written(open_client, home):
    client = await open_client()
    (home / "audit.log").mkdir()
    lesson = {"summary": "a", "detail": "b", "action": "c", "domains": ["testing"]}
    reply = await call_tool(client, McpSettings(), "propose", lesson)
    assert reply.is_error and "audit log" in reply.blocks[0]
    assert await found(client) == []
