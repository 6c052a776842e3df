"""The parts of a model that a fleet trains: docs/models.md has the method.

A device makes `features`, takes the gradient of a `network`, and sends it by one of the
`encodings`. Readers turn the released sums into weights by `descent`.
"""
