"""The gateway: it admits devices' reports, and passes them to the log in shuffled packs."""
