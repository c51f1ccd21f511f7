"""One tool call: decided by the policy, run, and audited. If the log cannot be opened, nothing runs."""

import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import to_json

from cqnode.node.accounts.caller import OPERATOR
from cqnode.node.agent import audit
from cqnode.node.agent.mcp.tools import TOOLS, Tool
from cqnode.node.agent.policy import Decision, McpSettings
from cqnode.node.client import AsyncClient
from cqnode.schema.errors import CqnodeError, explain
from cqnode.schema.fields import is_unit_id, new_id
from cqnode.schema.times import now_ms, rfc3339

_PLAIN_NAME = re.compile(r"[a-z_]{1,24}")

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    blocks: list[str]  # The result, then each warning.
    is_error: bool = False


def decide(client: AsyncClient, settings: McpSettings, tool: Tool) -> Decision:
    return settings.decide(tool.capability, on_this_machine=client.session.caller is OPERATOR)


async def call_tool(client: AsyncClient, settings: McpSettings, name: str, given: Mapping[str, Any]) -> Reply:
    tool = TOOLS.get(name)
    decision = (
        decide(client, settings, tool) if tool else Decision(False, "there is no such tool", ["tool:unknown"])
    )
    named = (given.get("unit_id"), given.get("duplicate_of"))
    call = audit.Call(
        timestamp=rfc3339(now_ms()),
        traceId=new_id(),
        tool=name if _PLAIN_NAME.fullmatch(name) else "(unknown)",
        capability=tool.capability if tool else "none",
        decision="allowed" if decision.allowed else "denied",
        reason=decision.reason,
        policyName=settings.policy,
        decisionBasis=decision.basis,
        account=await client.session.account(),
        unitIds=[one for one in named if isinstance(one, str) and is_unit_id(one)],
        outcome="error" if decision.allowed else "refused",
    )
    try:
        trail = audit.open_log(client.home, settings)
    except OSError as error:
        return Reply([f"Nothing was done, since the audit log cannot be written: {error.strerror}"], True)
    with trail:
        try:
            if tool and decision.allowed:
                return await _run(client, tool, given, call)
            return Reply(
                [f"{call['tool']} was refused: {decision.reason}. Trace id: {call['traceId']}"], True
            )
        finally:
            try:
                audit.append(trail, call)
            except OSError as error:  # The call has had its effect, so its caller must hear the result.
                log.error("cannot write the audit log: %s", error)


async def _run(client: AsyncClient, tool: Tool, given: Mapping[str, Any], call: audit.Call) -> Reply:
    try:
        result, warnings, unit_ids = await tool.run(client, tool.arguments.model_validate(given))
    except ValidationError as error:
        return Reply([explain(error)], True)
    except CqnodeError as error:
        return Reply([str(error)], True)
    call["outcome"], call["unitIds"] = "ok", list(dict.fromkeys([*call["unitIds"], *unit_ids]))
    return Reply([to_json(result, exclude_none=True).decode(), *(f"warning: {one}" for one in warnings)])
