"""The smoothed view: each window of a mean or share, estimated from all the windows around it."""
