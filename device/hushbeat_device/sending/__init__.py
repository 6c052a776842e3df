"""The `Sender`: a device's timers, and all that it says to a gateway and an issuer.

`oblivious`, `announcements` and `issuance` need the `sender` extra, and are imported on demand.
"""
