"""Copying a chain's released rows to a database, a Kafka topic or a folder of Parquet."""
