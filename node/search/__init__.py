"""Finding units: the in-memory index, and cq's ranking on it."""
