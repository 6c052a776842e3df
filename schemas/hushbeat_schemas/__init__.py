"""What travels: Avro schemas, their codecs, and the log that carries them."""
