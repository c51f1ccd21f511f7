"""A seeded simulation of organisations, offices and laptops, which checks cqnode's first five promises.

1. A local unit never leaves its machine, nor a private one its organisation. Only a person publishes.
2. An acknowledged write survives a power cut. A queued proposal or vote reaches its node exactly once.
3. Another node's unit is served only if its signature leads to a trusted organisation.
4. The same records give the same units with the same confidence, whatever order they came in.
5. A retracted unit disappears everywhere, text included, and replay does not bring it back.

Homes, SQLite, operations, pullers, feeds, outboxes, replicas and backups are the product's own. Time,
randomness, the network and the power supply are simulated, so a seed always takes the same course.

    pytest tests/simulation                                 # a few seeds, and every fault found so far
    PYTHONPATH=tests python -m simulation --seeds 0:1000    # many seeds
    PYTHONPATH=tests python -m simulation --seeds 17        # replay one, and shorten it if it fails
    PYTHONPATH=tests python -m simulation --script FILE     # play the steps that a failure printed

A step is a line of words: a method of `Actions` or `Mishaps`, and its arguments.
"""
