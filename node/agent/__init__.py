"""What coding agents meet: the prompts, the MCP server and the set-up of their hosts."""
