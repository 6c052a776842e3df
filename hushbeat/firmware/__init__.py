"""A lock as a header for the C library in `device/c/`."""
