"""A public import path of `hushbeat_transport.log.Writer`, which relays use."""

from hushbeat_transport.log import Writer

__all__ = ["Writer"]
