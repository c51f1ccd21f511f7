"""Exit with 0 if the node in this container is healthy. The image has no curl."""

import os
import ssl
from http.client import HTTPConnection, HTTPException, HTTPSConnection

port = int(os.environ.get("CQNODE_PORT", 3000))


def is_healthy(node: HTTPConnection) -> bool:
    node.request("GET", "/api/v1/health")
    return node.getresponse().status == 200


try:
    healthy = is_healthy(HTTPConnection("127.0.0.1", port, timeout=5))
except ConnectionError, HTTPException:
    # It serves TLS. The certificate is for the node's public name, and nothing secret is sent.
    unverified = ssl._create_unverified_context()
    healthy = is_healthy(HTTPSConnection("127.0.0.1", port, timeout=5, context=unverified))
raise SystemExit(not healthy)
