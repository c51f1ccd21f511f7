"""The web console: a thin edge over the same operations as the API and the CLI."""
