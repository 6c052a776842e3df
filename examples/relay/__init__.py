"""The gateway over HTTPS, with no tokens and no keys. See docs/gateway.md."""
