"""The gateway's metrics. They hold exact counts, so they are for the operator only."""

from hushbeat_services.edge.serving import ServerMetrics

OUTCOMES = (
    "stored",
    "malformed",  # or of no routed plan
    "too-late",
    "too-early",
    "no-token",
    "bad-token",
    "spent-token",
    "no-key",
    "full",
    "unavailable",
)


class Metrics(ServerMetrics):
    def __init__(self) -> None:
        super().__init__("gateway")
        reports = self.counter("reports", "Reports, by the answer that they got.", "outcome")
        self.reports = {outcome: reports.labels(outcome) for outcome in OUTCOMES}
        oblivious = self.counter("ohttp_requests", "Oblivious HTTP requests.", "outcome")
        self.opened, self.unopened = oblivious.labels("opened"), oblivious.labels("unopened")
        failures = self.counter("pack_failures", "Packs not written, by what failed.", "cause")
        self.log_failures, self.store_failures = failures.labels("log"), failures.labels("store")
        self.held = self.gauge("reports_held", "Reports that wait in open packs.")
        self.issuer_up = self.gauge(
            "issuer_up", "Whether the issuer gave its keys when last asked.", "issuer"
        )
        self.keys_left = self.gauge(
            "token_keys_left_seconds",
            "Time until a report needs a key not yet learned.",
            "plan",
            "fingerprint",
        )
        self.key_conflicts = self.gauge(
            "token_key_conflicts", "Periods for which the issuer now names another key."
        )
