"""A lock with a learned table keeps its meaning. Its folder is never rewritten."""

import json

import pytest

import hushbeat
from hushbeat_privacy.derive import derive
from hushbeat_privacy.guarantee import guarantee
from hushbeat_schemas.locks import Lock
from support.plans import DAILY, DAY_ONE, make_plan
from support.traits import STORED, stored_lock


def test_it_opens_with_the_same_fingerprint_and_figures():
    lock = stored_lock()
    lock.check_local()
    lock.check_release()
    assert lock.fingerprint == Lock.of(lock).fingerprint == "b77723f5160bc7cd"
    assert lock.text == (STORED / "plan.lock.json").read_text(encoding="utf-8").strip()
    trait = guarantee(lock)["trait"]
    assert trait["leakage_bits"] == pytest.approx(0.004006, rel=1e-3)
    assert trait["if_share_shifts"]["bias"] == pytest.approx(-0.4148, rel=1e-3)


def test_a_device_reports_under_it(tmp_path):
    device = hushbeat.Device(stored_lock(), "everyone", tmp_path / "ledger", since=DAY_ONE)
    reports = {one for n in range(5) for one in device.reports(DAY_ONE + n * 21_600)}
    assert len(reports) == 1


def test_a_lock_with_no_trait_has_no_key_for_one():
    document = json.loads(Lock.of(derive(make_plan(**DAILY))).text)
    assert "trait" not in document["plan"]["device"]
