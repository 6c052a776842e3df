"""Local mechanisms: the tables that devices sample, and how their symbols are read."""
