"""Watching a server: its log, its counts of requests, and `/metrics`."""
