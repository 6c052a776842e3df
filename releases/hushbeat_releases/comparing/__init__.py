"""Differences between groups and spans, with intervals that count who happens to be in them."""
