"""Finds what the columns of an ordinary table mean, whatever file it came in."""
