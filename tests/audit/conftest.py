"""Ways to spend less on the parts of an audit that a test is not about. Each keeps it sound."""

from functools import partial

import pytest

from hushbeat.audit import findings, leakage, senders


@pytest.fixture
def few_devices(monkeypatch):
    """Single devices take most of a local audit's time, and no bound on ε rests on them."""
    monkeypatch.setattr(senders, "_DEVICES_A_WEARER", 1)


@pytest.fixture
def quick_command(monkeypatch, few_devices):
    """A tenth of the trials, and rival tables only at an ε so high that none needs solving."""
    monkeypatch.setattr(leakage, "EPSILONS", (13.0,))
    monkeypatch.setattr(leakage, "BOUNDS", ())
    for name in ("audit_local", "audit_release", "audit_aggregator"):
        monkeypatch.setattr(findings, name, partial(getattr(findings, name), effort=0.1))
