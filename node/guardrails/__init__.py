"""Checks that keep secrets and hidden instructions out of the commons."""
