"""How a report gets in without a name or an address: Privacy Pass tokens and Oblivious HTTP.

Every parser here raises `ValueError` for bytes that it does not accept, and quotes none of them.
docs/gateway-formats.md has the protocol.
"""
