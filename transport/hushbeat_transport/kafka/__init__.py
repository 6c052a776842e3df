"""A log in a Kafka topic, through kafka-python's producer, consumer and admin client."""
