"""Secure aggregation: a report is split between two aggregators, a *leader* and a *helper*.

The device splits its one-hot symbol, or its vector, with Prio3 and seals a share to each. The two
verify it together, and each sums its own shares and adds the whole noise. docs/secure.md has the
protocol.
"""
