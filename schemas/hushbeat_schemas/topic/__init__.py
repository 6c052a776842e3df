"""A log in a Kafka topic.

This uses kafka-python's protocol messages, record batches and SASL mechanisms over blocking
sockets, and not its producer and consumer. Those write payloads and passwords to the debug log,
report a wrong password or certificate as a timeout, and can resend a claim behind a rival's.
"""
