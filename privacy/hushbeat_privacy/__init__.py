"""Plans, local tables, noise, accounting and estimators. Nothing here does I/O."""
