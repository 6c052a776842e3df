"""An example HTTPS relay between devices and the log. See docs/devices.md."""
