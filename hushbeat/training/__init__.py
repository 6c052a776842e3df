"""Rehearsing a model: a simulated fleet, the job and a store in a closed loop."""
