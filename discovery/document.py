"""`cq-node.json`, by which a client finds a node's API. cq's clients refuse any key beyond these four."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from cqnode.discovery.addresses import NodeUrl
from cqnode.schema.fields import Model

DOCUMENT_PATH = "/.well-known/cq-node.json"


class NodeDocument(Model):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1]
    api_base_url: NodeUrl
    api_version: Literal["v1"]
    node_name: Annotated[str, Field(max_length=200)] | None = None
