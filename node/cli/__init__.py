"""The `cqnode` command."""
