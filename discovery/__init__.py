"""Finding a node: its `cq-node.json` document, and mDNS on the local network."""
