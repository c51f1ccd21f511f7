"""Users, passwords, credentials, and who a caller is."""
