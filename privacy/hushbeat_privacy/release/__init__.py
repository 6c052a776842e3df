"""Release mechanisms: which sums of windows get noise, how much, and how they are read."""
