"""What runs around the job under secure aggregation: verification before it, collection after."""
