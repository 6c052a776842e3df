"""The write-once store of noisy nodes, and the series that are read from it."""
