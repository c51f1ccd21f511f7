"""cqnode's Python client, on which the CLI and the MCP server are built.

with Client() as client:
    for unit in client.query(["sqlite"], text="database is locked").value:
        print(unit["insight"]["action"])
"""

from cqnode.node.client.answers import Answer, Connection, OutboxEntry, Preview, Proposed, Status, Voted
from cqnode.node.client.asynchronous import AsyncClient, lesson
from cqnode.node.client.blocking import Client
from cqnode.node.laptop.report import Report

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "Connection",
    "OutboxEntry",
    "Preview",
    "Proposed",
    "Report",
    "Status",
    "Voted",
    "lesson",
]
