"""The helper: the second aggregator of secure aggregation, which trusts the leader with nothing."""
