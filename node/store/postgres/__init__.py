"""PostgreSQL, which several servers can share. Only this package needs the `postgres` extra."""
