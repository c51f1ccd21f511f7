"""The database. All SQL lives in this package."""
