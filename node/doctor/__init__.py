"""Checks of a home folder and of the nodes it talks to. Each fault comes with its remedy."""
