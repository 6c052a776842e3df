"""A public import path of `hushbeat_transport.address.open_log`, which relays use."""

from hushbeat_transport.address import open_log

__all__ = ["open_log"]
