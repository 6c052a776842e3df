"""The Beam job: from reports in a log to noisy nodes in a store."""
