"""Backing a home up into one file, and restoring it, on either engine."""
