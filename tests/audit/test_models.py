"""The audit of a model. An honest plan fails any of these with a chance below 1e-6."""

import numpy as np
import pytest

from hushbeat.audit import senders
from hushbeat.audit.findings import run_audit
from hushbeat.audit.local import audit_local
from hushbeat.audit.page import render
from hushbeat.audit.release import audit_release
from hushbeat_device import device
from hushbeat_privacy.learning.encodings import VectorEncoding
from hushbeat_privacy.secure.vectors import REACH
from support.audit_faults import claiming_less, failed
from support.learning import HIGH_WITH_LOSS, WITH_LOSS
from support.plans import make_lock
from support.secure import KEYS

pytestmark = pytest.mark.slow

QUICK = 0.05
LOCAL = {**WITH_LOSS, "time__window": "3h", "question": [{**HIGH_WITH_LOSS, "time_of_day": True}]}
SECURE = {**LOCAL, "secure": KEYS, "device": {"reports_per_period": 1}}


@pytest.mark.usefixtures("quick_command")
def test_a_local_model_passes_and_is_measured_near_its_epsilons():
    found = run_audit(make_lock(**LOCAL))
    assert not found.failures
    assert 3.3 < found.local.epsilon_lower_bound <= 4
    assert 0.6 < found.release.epsilon_lower_bound <= 1
    assert "gradient" in render(found)


@pytest.mark.usefixtures("quick_command")
def test_a_secure_model_passes_and_its_worst_device_spends_the_budget():
    found = run_audit(make_lock(**SECURE))
    assert (found.failures, found.local) == ([], None)
    assert 0.95 < found.release.rho_of_lock / found.release.rho_stated <= 1
    assert 0.6 < found.release.epsilon_lower_bound <= 1
    assert 1.2 < found.aggregator.epsilon_lower_bound <= found.aggregator.epsilon_stated


@pytest.mark.usefixtures("few_devices")
def test_a_table_beyond_the_stated_epsilon_is_caught():
    found = audit_local(claiming_less(make_lock(**LOCAL), 3.0), QUICK)
    assert {"tables", "report_loss"} <= failed(found)


def test_a_vector_that_is_kept_only_within_the_box_is_caught(monkeypatch):
    def boxed(self, gradients, losses):
        vectors = np.column_stack([np.trunc(REACH * gradients), np.zeros((len(losses), 2))])
        return (vectors + REACH).astype(np.uint8)

    monkeypatch.setattr(VectorEncoding, "perturb", boxed)
    assert {"noise_scales", "release_loss"} <= failed(audit_release(make_lock(**SECURE), QUICK))


def test_a_device_that_sends_another_gradient_is_caught(monkeypatch):
    honest = device.make_reports
    monkeypatch.setattr(device, "make_reports", lambda *given: honest(*given[:-1], -given[-1]))
    monkeypatch.setattr(senders, "_FEWEST_DEVICES_A_WEARER", 15)
    _, checks = senders.audit_senders(make_lock(**SECURE), np.zeros(0), 1e-4)
    assert [check.name for check in checks if not check.passed] == ["device_answers"]
