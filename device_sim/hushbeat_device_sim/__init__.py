"""The simulator: a vectorised fleet of devices, and the people who wear them."""
