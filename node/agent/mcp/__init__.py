"""The MCP server. Only `server.py` imports the SDK, which is slow to load."""
