"""The HTTP edge: cq's routes and the federation's."""
