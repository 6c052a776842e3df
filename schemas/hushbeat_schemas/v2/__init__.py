"""Version 2 of the plan and the lock file. Reports stay at version 1.

It adds signals, numbers, baselines, dimensions, the local clock and an origin. Once it is released,
never edit what these accept or mean.
"""
