"""Units into and out of a home folder, as files."""
