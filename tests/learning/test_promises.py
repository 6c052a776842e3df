"""Promises 3 to 6, 8 and 9 with a model question, through both drivers of the real job."""

import logging

import numpy as np
import pytest

import hushbeat
from hushbeat_releases.models import ModelReader
from hushbeat_releases.store import Store
from support.deployments import DRIVERS, GRACE, REVISION, Deployment
from support.learning import WITH_LOSS
from support.statistics import has_variance, uncorrelated

pytestmark = pytest.mark.slow

PLAN = {**WITH_LOSS, "time__period": "1h", "time__revisions": ["1h"]}


def leaves(job, revision):
    with Store(job.store) as store:
        return store.nodes((0, revision), 0, 0, 2**40).sums


def models(job):
    with Store(job.store) as store:
        return [one.model.text for one in ModelReader(store).rounds()]


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
def test_a_gradient_counts_once_and_a_restart_changes_no_model(tmp_path, driver):
    """Noise passes 8 deviations in any of these numbers less than once in 10¹² runs."""
    job = Deployment(tmp_path, driver, **PLAN, release__epsilon_per_period=10_000)
    encoding = job.lock.questions[0].encoding
    (symbols,) = encoding.alphabet
    sent = [np.repeat(np.arange(symbols), np.arange(symbols) % 3 + 1), np.array([0, 0, 3])]
    prompt, late = ([job.report(symbol=symbol) for symbol in own] for own in sent)
    job.send(901, *prompt, b"".join(prompt), job.report(symbol=symbols))
    job.mark(900 + GRACE)
    job.run(until=900 + GRACE)
    (served,) = models(job)

    job.send(900 + GRACE, prompt[0], *late)
    job.send(900 + REVISION, job.report())
    job.seal()
    counted, copies = len(prompt) + len(late), len(prompt) + 1
    assert job.run() == {"counted": counted, "duplicate": copies, "too_late": 1, "rejected": 1}
    assert models(job)[0] == served
    assert [one.reason for one in job.log.rejections()] == ["out-of-alphabet"]
    tolerance = 8 * job.lock.noise_scales[0][0]
    assert 2 * tolerance < encoding.count_unit, "one report more or less would show"
    for revision, own in enumerate(sent):
        wanted = np.zeros((4, 2 * encoding.width))
        wanted[0] = encoding.tally(own[:, None], np.zeros(len(own), int), 2).ravel()
        assert leaves(job, revision) == pytest.approx(wanted, abs=tolerance)


def test_every_cohort_gets_fresh_noise_once_and_logs_hold_no_count(tmp_path, caplog):
    job = Deployment(tmp_path, **PLAN, cohorts=[str(number) for number in range(50)])
    job.send(901, b"".join(job.report() for _ in range(1009)))
    job.seal()
    with caplog.at_level(logging.DEBUG):
        assert job.run() == {"counted": 1009}
    assert "1009" not in " ".join(caplog.messages).replace(",", "").split()

    noise, variance = [leaves(job, one)[1:] for one in (0, 1)], job.lock.noise_variances(0)[0]
    assert np.shape(noise) == (2, 3, 50 * job.lock.questions[0].aggregator.width)
    assert has_variance(noise, variance)
    assert not has_variance(noise, variance / 2)
    assert uncorrelated(*noise)
    released = hushbeat.read_releases(job.store)
    job.run()
    assert hushbeat.read_releases(job.store) == released
