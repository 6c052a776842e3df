"""Measuring the privacy that the real device and release code give, and reporting on it."""
