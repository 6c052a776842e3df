"""Hushbeat."""
