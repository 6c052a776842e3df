"""A log in a folder of Avro files: one partition, and no service to run."""
