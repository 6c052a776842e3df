"""The issuer's metrics. They hold exact counts, so they are for the operator only."""

from hushbeat_services.edge.serving import ServerMetrics

OUTCOMES = (
    "issued",
    "repeated",
    "over-quota",
    "bad-jwt",
    "not-open",
    "malformed",
    "unavailable",
)


class Metrics(ServerMetrics):
    def __init__(self) -> None:
        super().__init__("issuer")
        requests = self.counter("token_requests", "Requests for tokens, by outcome.", "outcome")
        self.requests = {outcome: requests.labels(outcome) for outcome in OUTCOMES}
        self.jwks_up = self.gauge("jwks_up", "Whether the identity provider's keys were last read.")
        self.store_up = self.gauge("store_up", "Whether the store answered at the last upkeep.")
