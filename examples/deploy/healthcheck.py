"""Exit with 0 if the node in this container is healthy. The image has no curl."""

import os
import ssl
from http.client import HTTPConnection, HTTPSConnection

port = int(os.environ.get("CQNODE_PORT", 3000))
if os.environ.get("CQNODE_PLAIN_HTTP") == "true":
    node = HTTPConnection("127.0.0.1", port, timeout=5)
else:
    # The certificate is for the node's public name, and nothing secret is sent.
    node = HTTPSConnection("127.0.0.1", port, timeout=5, context=ssl._create_unverified_context())
node.request("GET", "/api/v1/health")
raise SystemExit(node.getresponse().status != 200)
