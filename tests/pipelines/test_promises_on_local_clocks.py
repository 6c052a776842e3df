"""Promises 3 to 6, 8 and 9 under plans of version 2: an origin, a local clock and dimensions.

Times are in seconds from DAY_ONE: on the plan's clock for windows, else in Unix time.
"""

import logging
import sqlite3
import time
from contextlib import closing
from functools import partial
from threading import Event

import numpy as np
import pytest

import hushbeat
from hushbeat_core.times import DAY, format_time, parse_time
from hushbeat_pipelines import metrics
from hushbeat_releases.store import Store
from support.deployments import DRIVERS, Deployment
from support.plans import DAILY, DAY_ONE, EXACT, RESTING, STEPS, write_plan
from support.prism import prism_options
from support.statistics import has_variance

pytestmark = pytest.mark.slow

HOUR = 3600
ORIGIN, PERIOD = 6 * HOUR, 3 * DAY  # neither windows nor periods fall where they would from 1970
GRACE, REVISION = 2 * HOUR, DAY
ZONES = {"all": (-12, 14), "east": (5.5, 9), "west": (-8, -5)}
NARROW = {**RESTING, "range": [60, 64]}  # an exact plan draws noise for every half a beat of it
PLAN = {
    **DAILY,
    "question": [{**NARROW, "span": "window"}, {**NARROW, "name": "whole", "span": "period"}],
    "time__period": "3d",
    "time__grace": "2h",
    "time__revisions": ["1d"],
    "time__clock": "local",
    "time__origin": format_time(DAY_ONE + ORIGIN),
}
HOURLY = {"question": [STEPS], "time__period": "1h", "time__window": "1h"}


def start(window):
    return ORIGIN + window * DAY


class LocalDeployment(Deployment):
    def __init__(self, folder, driver=hushbeat.run, zones="all", **changes):
        self.west, self.east = (round(HOUR * hours) for hours in ZONES[zones])
        changes = {**PLAN, "time__utc_offsets": ZONES[zones], **changes}
        super().__init__(folder, driver, start=ORIGIN - self.east, **changes)

    def deadline(self, window, allowance=GRACE):
        return start(window + 1) + allowance - self.west

    def nodes(self, question=0, revision=0):
        with Store(self.store) as store:
            return store.nodes((question, revision), 0, 0, 2**40)

    def reports(self, question=0, revision=0, cell="north/young"):
        """By the start of each released span. Every report here has the symbol 0."""
        aggregator, nodes = self.lock.questions[question].aggregator, self.nodes(question, revision)
        one = aggregator.features.tally(np.zeros((1, 1), np.uint8), np.zeros(1, int), 1).ravel()
        sums = nodes.sums.reshape(-1, 6, aggregator.width)[:, self.lock.plan.cells.places[cell]]
        counts = np.round(sums @ one / (one @ one)).astype(int)
        return dict(zip((nodes.span_starts - DAY_ONE).tolist(), counts.tolist(), strict=True))


def by_window(*counts):
    return {start(window): count for window, count in enumerate(counts)}


def check_a_period_with_a_restart(job):
    first, earliest = job.report(), start(1) - job.east - 300
    job.send(start(0) - job.east, job.report(window=-1), job.report(window=-9))
    job.send(earliest - 0.001, job.report(window=1))
    job.send(earliest, job.report(window=1), first, job.report(question=1))
    job.send(earliest, job.report(window=1, question=1))  # no period starts there
    job.send(job.deadline(0) - 0.001, first, job.report(), job.report(cohort=5))
    job.mark(job.deadline(0))
    outcomes = job.run(until=job.deadline(0))
    assert (outcomes["counted"], outcomes["rejected"]) == (3, 4)
    assert (job.reports(), job.reports(revision=1), job.reports(1)) == (by_window(2), {}, {})
    before = job.nodes().sums

    job.send(job.deadline(0), first, job.report())
    job.send(job.deadline(0, REVISION), job.report())
    job.send(job.deadline(2) - 0.001, job.report(window=2), job.report(question=1))
    job.seal(start(3))
    assert job.run() == {"counted": 8, "duplicate": 2, "too_late": 1, "rejected": 4}
    assert (job.reports(), job.reports(revision=1)) == (by_window(2, 1, 1), by_window(1, 0, 0))
    assert (job.reports(1), job.reports(1, revision=1)) == (by_window(2), by_window(0))
    assert job.reports(cell="islands/old") == by_window(1, 0, 0)
    assert np.array_equal(job.nodes().sums[:1], before)
    reasons = [rejection.reason for rejection in job.log.rejections()]
    assert sorted(reasons) == ["future-dated", "out-of-alphabet", "out-of-span", "out-of-span"]
    facts = hushbeat.status(job.store)
    assert (facts["since"], facts["budget_spent"]["periods"]) == (PLAN["time__origin"], 1)


@pytest.mark.parametrize(
    ("driver", "zones"), [("passes", "east"), ("passes", "west"), ("streaming", "all")]
)
def test_each_report_counts_once_by_the_zones_deadlines_across_a_restart(tmp_path, driver, zones):
    check_a_period_with_a_restart(LocalDeployment(tmp_path, DRIVERS[driver], zones, **EXACT))


def test_the_same_on_kafka(tmp_path, kafka_log):
    job = LocalDeployment(tmp_path, log=kafka_log, **EXACT)
    with closing(job.writer):
        check_a_period_with_a_restart(job)


@pytest.mark.service
def test_deadlines_before_a_windows_end_on_prism(tmp_path):
    driver = partial(hushbeat.run, beam_options=prism_options())
    job = LocalDeployment(tmp_path, driver, "east", **EXACT)
    for window in range(3):
        report = job.report(window)
        job.send(job.deadline(window) - 0.001, report, report)
        job.mark(job.deadline(window))
        job.send(job.deadline(window), report, job.report(window), job.report(window))
    job.seal(start(3))
    job.run()
    assert (job.reports(), job.reports(revision=1)) == (by_window(1, 1, 1), by_window(2, 2, 2))


def test_a_window_stays_open_until_the_last_zones_grace_has_passed(tmp_path):
    job, stop = LocalDeployment(tmp_path), Event()
    job.mark(job.deadline(1) - 0.001)
    job.run(stop=stop, watch=lambda now: now.newest_deadline and stop.set())
    assert list(job.reports()) == [start(0)]
    due = hushbeat.status(job.store)["next_deadline"]
    assert due == format_time(DAY_ONE + job.deadline(1))
    age = metrics.REGISTRY.get_sample_value("hushbeat_newest_release_age_seconds")
    assert age == pytest.approx(time.time() - DAY_ONE - job.deadline(0, 0), abs=600)


def test_every_cell_gets_fresh_noise_and_the_cap_counts_from_the_origin(tmp_path, caplog):
    cohorts = {"region": [f"r{number}" for number in range(100)], "age": ["young", "old"]}
    job = LocalDeployment(tmp_path, cohorts=cohorts, release__lifetime_epsilon=1.1)
    job.send(start(1), b"".join(job.report(question=1) for _ in range(1009)))
    job.seal(start(9))
    with caplog.at_level(logging.DEBUG):
        assert job.run(since=DAY_ONE - 30 * DAY) == {"counted": 1009}
    assert "1009" not in caplog.text.replace(",", "").split()
    assert "Releases end at 2026-03-04T06:00:00 local time" in caplog.text
    noise = np.vstack([job.nodes(revision=revision).sums for revision in (0, 1)])
    assert np.unique(noise, axis=0).shape == (6, 200 * job.lock.questions[0].aggregator.width)
    variance = job.lock.noise_scales[0][0] ** 2
    assert has_variance(noise, variance)
    assert not has_variance(noise, variance / 2)


@pytest.mark.parametrize(
    ("zones", "flag"), [("east", "accept_gap"), ("east", "restored_at"), ("west", "restored_at")]
)
def test_a_restored_store_gives_up_what_was_released_and_no_more(tmp_path, zones, flag):
    job = LocalDeployment(tmp_path, zones=zones, **HOURLY)
    job.seal(ORIGIN + 24 * HOUR)
    job.run(until=ORIGIN + HOUR + GRACE - job.west)
    with closing(sqlite3.connect(job.store)) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    lost = ORIGIN + 12 * HOUR
    job.run(until=lost - job.west)
    job.store = tmp_path / "backup.db"
    with pytest.raises(hushbeat.UserError, match="older copy"):
        job.run()
    job.run(**{flag: flag == "accept_gap" or DAY_ONE + lost - job.west})
    assert list(job.reports()) == [ORIGIN, *range(lost, ORIGIN + 24 * HOUR, HOUR)]


def test_retention_gives_up_a_period_that_has_lost_its_first_zones_reports(tmp_path):
    job = LocalDeployment(tmp_path, **EXACT)
    job.send(start(3) - job.east, job.report(window=3))
    for file in sorted(job.folder.glob("*.avro")):
        job.send(start(3), job.report(window=3))
        file.unlink()
    job.seal(start(7))
    with pytest.raises(hushbeat.UserError, match="--accept-gap"):
        job.run(since=DAY_ONE)
    job.run(accept_gap=True)
    assert job.reports() == {start(6): 0}


def test_a_log_that_ends_before_the_origin_releases_nothing_and_says_why(tmp_path, caplog):
    job = LocalDeployment(tmp_path, time__origin="2026-04-01")
    job.seal(start(3))
    job.run()
    assert "ends before the first period, which starts at 2026-04-01" in caplog.text
    assert (job.reports(), hushbeat.status(job.store)["budget_spent"]["periods"]) == ({}, 0)


def run_live(folder, **changes):
    """Start a job on a new live log, stop it at its first look at the store, and give `status`."""
    plan, stop = write_plan(folder / "plan.toml", **{**PLAN, **changes}), Event()
    hushbeat.init(plan, folder / "store.db")
    hushbeat.run(
        plan, log=folder / "log", store=folder / "store.db", stop=stop, watch=lambda _: stop.set()
    )
    return hushbeat.status(folder / "store.db")


def test_a_live_job_waits_for_the_origin_and_charges_nothing(tmp_path, caplog):
    facts = run_live(tmp_path, time__origin="2100-01-01", time__period="180d")
    assert "starts at 2100-01-01T00:00:00 local time" in caplog.text
    assert "due at 2100-01-02T14:00:00Z" in caplog.text
    assert (facts["since"], facts["clock"]) == ("2100-01-01T00:00:00Z", "local")
    assert (facts["budget_spent"]["periods"], facts["overdue_seconds"]) == (0, 0)
    assert metrics.REGISTRY.get_sample_value("hushbeat_newest_release_age_seconds") == 0


def test_a_live_store_begins_with_the_period_of_the_last_zone(tmp_path):
    before = time.time()
    facts = run_live(tmp_path, **HOURLY)
    assert before - HOUR - 1 < parse_time(facts["since"]) + 12 * HOUR <= time.time()
