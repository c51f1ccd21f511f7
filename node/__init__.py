"""The application: one set of operations on a home folder, and the edges that expose them."""
