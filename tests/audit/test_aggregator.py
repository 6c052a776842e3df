"""The audit of a secure plan. An honest one fails any of these audits with a chance below 1e-6."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from hushbeat.audit import aggregator, senders
from hushbeat.audit.nodes import noisy_nodes
from hushbeat.audit.parties import Parties
from hushbeat.audit.release import audit_release
from hushbeat.audit.views import check_views
from hushbeat.cli import app
from hushbeat_device import answers
from hushbeat_privacy.prio3 import Prio3
from hushbeat_privacy.prio3.derivations import Derivations
from hushbeat_privacy.release.noise import add_noise
from hushbeat_privacy.secure import sealing, shares
from support.audit_faults import failed, with_noise_times
from support.plans import make_lock, write_plan
from support.secure import KEYS

pytestmark = pytest.mark.slow

QUICK = 0.05
WITH_TABLE = {"version": 2, "secure": KEYS, "time__window": "6h"}
NO_TABLE = {**WITH_TABLE, "device": {"reports_per_period": 2}}


def failed_views():
    checks = check_views(Parties(make_lock(**NO_TABLE)), QUICK)
    return {check.name for check in checks if not check.passed}


def audit_of_sums(lock, monkeypatch):
    monkeypatch.setattr(aggregator, "check_views", lambda *_: [])
    monkeypatch.setattr(aggregator, "audit_senders", lambda *_: (None, []))
    release = audit_release(lock, 2 * QUICK)
    return release, aggregator.audit_aggregator(lock, release.noise, QUICK)


@pytest.mark.parametrize("plan", [NO_TABLE, WITH_TABLE], ids=["no table", "table"])
@pytest.mark.usefixtures("quick_command")
def test_an_honest_plan_passes_with_a_figure_for_each_party(tmp_path, plan):
    path = write_plan(tmp_path / "plan.toml", **plan)
    result = CliRunner().invoke(app, ["audit", str(path), "--out", str(tmp_path)])
    found = json.loads((tmp_path / "audit.json").read_text(), parse_constant=pytest.fail)
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert (result.exit_code, found["findings"]) == (0, [])
    assert "One aggregator: stated ε = 2.08 per device per day" in result.stdout
    assert 0.6 < found["release"]["epsilon_lower_bound"] <= 1
    assert 1 < found["aggregator"]["epsilon_lower_bound"] <= found["aggregator"]["epsilon_stated"]
    parts = [found[part] for part in ("local", "aggregator") if found[part]]
    names = [check["name"] for part in parts for check in part["checks"]]
    assert [names.count(name) for name in ("device_schedule", "leader_shares")] == [1, 1]
    assert "no outside review" in page
    if plan is NO_TABLE:
        assert found["local"] is found["linkage"] is found["leakage"] is None
        assert "local ε" not in page.partition("<script>")[0]
    else:
        assert 3 < found["local"]["epsilon_lower_bound"] <= 4
        assert "against both aggregators" in page


@pytest.mark.parametrize("mechanism", ["binary-tree", "sqrt"])
def test_one_sides_view_is_the_exact_sums_and_the_others_noise(monkeypatch, mechanism):
    monkeypatch.setattr(shares, "add_noise", lambda sums, _: sums - 7)
    lock = make_lock(**NO_TABLE, release__mechanism=mechanism)
    leaves = np.random.default_rng(0).integers(-(2**30), 2**30, (4, 5))
    exact = [(sums - 7).tolist() for *_, sums in lock.strategy.nodes(leaves, 1)]
    assert [sums.tolist() for *_, sums in noisy_nodes(lock, 0, leaves, 1)] == exact


@pytest.mark.parametrize("factor", [0, 0.5**0.5], ids=["none", "half each"])
def test_a_side_that_leaves_out_noise_is_caught(monkeypatch, factor):
    def slight(sums, scale):
        return add_noise(sums, factor * scale) if factor else sums

    monkeypatch.setattr(shares, "add_noise", slight)
    release, one = audit_of_sums(make_lock(**NO_TABLE), monkeypatch)
    assert {"release_loss", "noise_size"} <= failed(release)
    if not factor:
        assert failed(one) == {"aggregator_loss"}
        assert one.share_guessed_right == 1


def test_a_lock_with_half_the_noise_gives_one_aggregator_too_much(monkeypatch):
    _, one = audit_of_sums(with_noise_times(make_lock(**NO_TABLE), 0.5), monkeypatch)
    assert failed(one) == {"aggregator_loss"}
    assert one.epsilon_lower_bound > 2.5


def test_a_split_with_no_randomness_is_caught(monkeypatch):
    shard = Prio3.shard

    def constant(vdaf, context, symbols, nonces):
        rand = np.zeros((len(symbols), vdaf.sizes.rand), np.uint8)
        return shard(vdaf, context, symbols, nonces, rand=rand)

    monkeypatch.setattr(Prio3, "shard", constant)
    assert failed_views() == {"leader_shares", "share_randomness"}


def test_one_mask_for_every_bucket_is_caught(monkeypatch):
    expand = Derivations.expand_helper_share

    def reused(derivations, seeds):
        masks, *rest = expand(derivations, seeds)
        return np.tile(masks[:, :16], masks.shape[1] // 16), *rest

    monkeypatch.setattr(Derivations, "expand_helper_share", reused)
    assert failed_views() == {"share_randomness"}


def test_a_reading_that_leaks_into_the_nonce_is_caught(monkeypatch):
    seal_symbols, fresh = sealing.seal_symbols, sealing.randomness.nonces

    def leaky(design, question, cohorts, window, symbols):
        def nonces(count):
            drawn = fresh(count).copy()
            if count == len(symbols):
                drawn[:, 0] = symbols[:, 0]
            return drawn

        monkeypatch.setattr(sealing.randomness, "nonces", nonces)
        return seal_symbols(design, question, cohorts, window, symbols)

    monkeypatch.setattr(sealing, "seal_symbols", leaky)
    assert failed_views() == {"traffic"}


def test_verdicts_that_depend_on_the_reading_are_caught(monkeypatch):
    """As they would if the proof were wrong for some symbols."""
    shard = Prio3.shard

    def wrong_for_some(vdaf, context, symbols, nonces):
        split = shard(vdaf, context, symbols, nonces)
        split.leader[symbols == 0, vdaf.sizes.output_share] ^= 1
        return split

    monkeypatch.setattr(Prio3, "shard", wrong_for_some)
    assert {"verifier_messages", "recombination"} <= failed_views()


def test_a_device_that_seals_another_answer_is_caught(monkeypatch):
    def stuck(lock, question, start, cohorts, given):
        return answers.make_reports(lock, question, start, cohorts, np.full_like(given, 40))

    monkeypatch.setattr("hushbeat_device.device.make_reports", stuck)
    _, checks = senders.audit_senders(make_lock(**NO_TABLE), np.array([40.0, 200.0]), 0.003)
    assert {check.name for check in checks if not check.passed} == {"device_answers"}
