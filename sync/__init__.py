"""The federation protocol: keys, signed records, the rules that turn them into state, and pulling."""
