"""One device, a vectorised fleet of them, and the people who wear them."""
