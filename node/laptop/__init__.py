"""A laptop's dealings with its node: the connection, the outbox and the replica."""
