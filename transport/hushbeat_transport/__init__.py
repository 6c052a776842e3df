"""The log that carries reports, on Kafka or in a folder, with its claims and dead letters."""
