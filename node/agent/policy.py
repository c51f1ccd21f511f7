"""What an agent may do through MCP. Each tool declares one capability, and a policy grants some."""

from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from cqnode.schema.fields import Model

PolicyName = Literal["strict", "default", "unrestricted"]


class Capability(StrEnum):
    READ = "read"
    OBSERVE = "observe"
    PLAN = "plan"
    CONTRIBUTE = "contribute"
    MUTATE = "mutate"


_GRANTS = {
    "strict": {Capability.READ, Capability.OBSERVE},
    "default": {Capability.READ, Capability.OBSERVE, Capability.PLAN, Capability.CONTRIBUTE},
    "unrestricted": set(Capability),
}


class Decision(NamedTuple):
    allowed: bool
    reason: str
    basis: list[str]  # The facts that it rests on, for the audit log.


class McpSettings(Model):
    """The `[mcp]` table of `config.toml`."""

    policy: PolicyName = "default"
    enable_mutation: bool = False
    audit_max_bytes: Annotated[int, Field(ge=1024)] = 10 * 1024 * 1024
    audit_backups: Annotated[int, Field(ge=1, le=100)] = 3

    def decide(self, capability: Capability, on_this_machine: bool = True) -> Decision:
        basis = [f"policy:{self.policy}", f"capability:{capability}"]
        if capability not in _GRANTS[self.policy]:
            return Decision(False, f"the {self.policy} policy does not grant {capability}", basis)
        if capability is Capability.MUTATE:
            basis.append(f"enable_mutation:{str(self.enable_mutation).lower()}")
            if not self.enable_mutation:
                return Decision(False, "mutate also needs enable_mutation = true under [mcp]", basis)
            if not on_this_machine:
                return Decision(False, "there are no local units over HTTP", [*basis, "transport:http"])
        return Decision(True, f"the {self.policy} policy grants {capability}", basis)
