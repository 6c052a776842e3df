"""The operator's metrics: the only place where exact counts go. Keep them from readers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    start_http_server,
    write_to_textfile,
)

from hushbeat_core.errors import UserError
from hushbeat_pipelines.volume import SpanVolume, expected
from hushbeat_releases.progress import Progress
from hushbeat_releases.status import newest_window_end

OUTCOMES = ("counted", "duplicate", "too_late", "rejected")
REASONS = ("truncated", "oversized", "foreign", "future-dated", "out-of-alphabet", "out-of-span")
SECURE_REASONS = ("bad-seal", "bad-proof", "conflicting")

REGISTRY = CollectorRegistry()
REPORTS = Counter(
    "hushbeat_reports", "Reports, by what became of them.", ["outcome"], registry=REGISTRY
)
READ = Counter("hushbeat_reports_read", "Reports read, good or bad.", registry=REGISTRY)
REJECTED = Counter(
    "hushbeat_rejected", "Reports set aside, by reason.", ["reason"], registry=REGISTRY
)
LAG = Gauge("hushbeat_log_lag_records", "Records still to read.", ["lane"], registry=REGISTRY)
DISAGREEMENTS = Counter(
    "hushbeat_disagreements",
    "Gaps left because the two aggregators summed different reports.",
    registry=REGISTRY,
)
VERDICTS = Counter(
    "hushbeat_helper_verdicts", "The helper's answers on reports.", ["verdict"], registry=REGISTRY
)
REFUSALS = Counter(
    "hushbeat_helper_refusals", "Requests that the helper refused.", ["reason"], registry=REGISTRY
)
HELPER_UP = Gauge(
    "hushbeat_helper_up",
    "Whether the helper answered its leader last time.",
    ["helper"],
    registry=REGISTRY,
)
VOLUME = SpanVolume()
REGISTRY.register(VOLUME)
_EXPECTED = Gauge(
    "hushbeat_span_reports_expected",
    "Reports that the plan expects in one span, from all cohorts and in all revisions.",
    ["question"],
    registry=REGISTRY,
)
_AGE, _OVERDUE, _SPENT, _CAP = (
    Gauge(f"hushbeat_{name}", meaning, registry=REGISTRY)
    for name, meaning in (
        ("newest_release_age_seconds", "Time since the end of the newest released window."),
        ("release_overdue_seconds", "Time since the oldest unwritten node was due, or 0."),
        ("release_epsilon_spent", "Release ε charged against the cap, earlier plans included."),
        ("release_epsilon_cap", "The plan's lifetime cap on release ε, or +Inf."),
    )
)
for _outcome in OUTCOMES:
    REPORTS.labels(_outcome)
for _reason in (*REASONS, *SECURE_REASONS):
    REJECTED.labels(_reason)


def count(outcome: str, reports: int, reason: str | None = None) -> None:
    """Count in this process, and in the runner's metrics for workers that run elsewhere."""
    from apache_beam.metrics import Metrics

    if reports:
        REPORTS.labels(outcome).inc(reports)
        Metrics.counter("hushbeat", f"reports_{outcome}").inc(reports)
        if reason:
            REJECTED.labels(reason).inc(reports)


def outcomes() -> dict[str, int]:
    """Reports by outcome since this process started."""
    return {
        outcome: int(REGISTRY.get_sample_value("hushbeat_reports_total", {"outcome": outcome}) or 0)
        for outcome in OUTCOMES
    }


def observe(progress: Progress) -> None:
    """The ages go on growing while the job is stuck, which is when they matter."""
    newest, due = newest_window_end(progress) or progress.since or 0, progress.next_deadline
    ended_everywhere = newest - progress.lock.plan.time.offsets[0]
    _AGE.set_function(lambda: max(0.0, time.time() - ended_everywhere))
    _OVERDUE.set_function(lambda: max(0.0, time.time() - due) if due else 0.0)
    _SPENT.set(progress.charged.release_epsilon(progress.lock))
    _CAP.set(progress.lock.plan.release.lifetime_epsilon or float("inf"))
    plan = progress.lock.plan
    for question in range(len(plan.specs)):
        _EXPECTED.labels(progress.lock.questions[question].title).set(expected(plan, question))


@contextmanager
def exposed(host: str, port: int | None, file: Path | None) -> Iterator[None]:
    """Serve the metrics while the block runs, and write them to a file at its end."""
    if file is not None and not file.absolute().parent.is_dir():
        raise UserError(f"The folder of {file} does not exist. Create it, or choose another file.")
    try:
        server = None if port is None else start_http_server(port, host, REGISTRY)[0]
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another --metrics-port or --metrics-host."
        ) from None
    try:
        yield
    finally:
        if server:
            server.shutdown()
            server.server_close()
        if file:
            write_to_textfile(str(file), REGISTRY)
