"""`hushbeat demo`: the real plan, fleet, log, job and store, on one machine with no service."""
