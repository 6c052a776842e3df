"""Promises 3 to 6, 8 and 9, through both drivers of the real job."""

import logging
import shutil
import sqlite3
from contextlib import closing
from threading import Event

import numpy as np
import pytest

import hushbeat
from hushbeat_core.times import DAY
from hushbeat_pipelines import passes
from hushbeat_releases.store import Store
from hushbeat_schemas.v1 import report as wire
from support.deployments import DRIVERS, GRACE, REVISION, SMALL, Deployment
from support.plans import DAY_ONE, EXACT, write_plan
from support.statistics import has_variance, uncorrelated

pytestmark = pytest.mark.slow
# For what `open_job` settles before either driver starts. A run costs a second of Beam's time.
one_driver = pytest.mark.parametrize("driver", [DRIVERS["passes"]], ids=["passes"])


@pytest.fixture(params=DRIVERS.values(), ids=DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def exact(tmp_path, driver):
    return Deployment(tmp_path, driver, **SMALL, **EXACT)


@pytest.fixture
def noisy(tmp_path, driver):
    return Deployment(tmp_path, driver, **SMALL)


@pytest.mark.parametrize(
    ("driver", "shards"), [(DRIVERS["passes"], 7), (DRIVERS["streaming"], 1)], ids=DRIVERS
)
def test_a_report_counts_once_in_the_revision_of_its_first_arrival(exact, shards):
    """The other tests have each driver's usual shards: one for passes, eight for streaming."""
    prompt, late = [exact.report() for _ in range(20)], exact.report()
    exact.send(901, *prompt, b"".join(prompt))
    exact.send(900 + GRACE, *prompt, late, late)
    exact.send(900 + REVISION, late)
    exact.seal()
    assert exact.run(shards=shards) == {"counted": 21, "duplicate": 41, "too_late": 1}
    assert (exact.counts(revision=0), exact.counts()) == ([20, 0, 0, 0], [21, 0, 0, 0])


def test_a_watermark_record_closes_a_window_and_copies_stay_known_after_it(exact, monkeypatch):
    """The copies come after a restart, and in different passes."""
    monkeypatch.setattr(passes, "_BYTES_A_PASS", 4)
    report = exact.report()
    exact.send(900 + GRACE - 0.001, report)
    exact.mark(900 + GRACE)
    exact.send(901, report, exact.report())  # nothing arrives behind a watermark record
    exact.run(until=900 + GRACE)
    assert exact.counts() == [1]
    exact.mark(2000)
    exact.send(2001, report)
    exact.seal()
    exact.run()
    assert (exact.counts(revision=0)[0], exact.counts()[0]) == (1, 2)


def test_a_forged_twin_does_not_push_a_report_out_and_another_plans_does_not_count(exact):
    report = exact.report()
    twins = [bytearray(report) for _ in range(3)]
    twins[0][wire.LENGTH + 1] = 1
    twins[1][wire.COHORT.stop - 1] = 1
    twins[2][wire.NONCE.stop - 2] ^= 1
    exact.send(901, *map(bytes, twins), report[:-8] + b"otherone", report)
    exact.seal()
    assert exact.run() == {"counted": 4, "rejected": 1}
    assert (exact.counts()[0], exact.counts("b")[0]) == (3, 1)


def test_a_window_stays_open_until_a_watermark_record_passes_its_deadline(tmp_path):
    job, stop = Deployment(tmp_path, **SMALL, **EXACT), Event()
    job.send(1800 + GRACE - 0.001, job.report(window=1))
    job.mark(1800 + GRACE - 0.001)
    job.send(3000, job.report(window=2), b"the last record")  # a record's own time closes nothing

    def stop_after_a_release(progress):
        if progress.next_span[0, 0] > DAY_ONE:
            stop.set()

    assert job.run(stop=stop, watch=stop_after_a_release) == {"rejected": 1}, "it read them all"
    assert job.counts() == [0]


def test_every_cohort_is_released_in_every_window_when_due_and_never_again(noisy):
    noisy.send(901, *(noisy.report() for _ in range(50)))
    noisy.seal(2 * 3600)
    noisy.run(until=3600 + GRACE - 1)
    early = noisy.counts(revision=0)
    assert len(early) == 3

    noisy.run()
    assert noisy.counts(revision=0)[:3] == early
    for cohort in ("a", "b", ""):
        counts = noisy.counts(cohort)
        assert None not in counts
        assert len(counts) == 8
        assert len(set(counts)) > 5  # each has noise of its own, though two may round alike

    whole = hushbeat.read_releases(noisy.store)
    noisy.run(since=DAY_ONE - DAY)
    assert hushbeat.read_releases(noisy.store) == whole


def test_parents_hold_the_same_reports_after_a_restart(tmp_path, driver):
    job = Deployment(tmp_path, driver, **SMALL, **EXACT, release__mechanism="binary-tree")
    for window in range(8):
        job.send(900 * window + 901, *(job.report(window) for _ in range(window + 1)))
        job.mark(900 * window + 900 + GRACE)
        if window in (2, 4, 7):
            job.run(until=900 * window + 900 + GRACE)
    assert job.counts(view="to-date") == [1, 3, 6, 10, 5, 11, 18, 26]
    assert job.counts(view="every:1h") == [10, 26]


def test_stored_noise_has_the_stated_variance_and_is_never_reused(tmp_path, driver):
    """The upper level has 1,600 draws, which put a scale that is 30% off 9 deviations out."""
    cohorts = [str(number) for number in range(50)]
    job = Deployment(tmp_path, driver, cohorts=cohorts, time__period="4h", time__revisions=["1h"])
    job.seal(22 * 900)  # into a second period
    job.run()
    store, lock = Store(job.store), job.lock
    assert lock.strategy.sizes == (1, 5)
    for level, scale in enumerate(lock.noise_scales[0]):
        revisions = [store.nodes((0, r), level, 0, 2**40).sums for r in (0, 1)]
        assert has_variance(revisions, scale**2)
        assert not has_variance(revisions, (0.7 * scale) ** 2)
        assert not has_variance(revisions, (1.3 * scale) ** 2)
        assert uncorrelated(*revisions)
        assert uncorrelated(*np.split(revisions[0], 2))
        assert uncorrelated(revisions[0][:, :-4], revisions[0][:, 4:])
        assert len(np.unique(np.vstack(revisions), axis=0)) == 2 * len(revisions[0])
    spent = sum(
        lock.questions[0].aggregator.squared_sensitivity / (2 * s**2) for s in lock.noise_scales[0]
    )
    assert spent == pytest.approx(lock.rho)


@one_driver
def test_the_first_store_to_claim_a_log_wins(noisy, tmp_path):
    noisy.seal()
    noisy.run(until=2000)
    hushbeat.init(noisy.plan, tmp_path / "second.db")
    with pytest.raises(hushbeat.UserError, match="Another store has claimed"):
        noisy.run(store=tmp_path / "second.db")
    assert hushbeat.status(tmp_path / "second.db")["since"] is None


def test_a_restored_store_does_not_draw_the_noise_again(noisy, tmp_path):
    noisy.seal(3 * 3600)
    noisy.run(until=1100)
    with closing(sqlite3.connect(noisy.store)) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
    noisy.run(until=3000)
    noisy.store = tmp_path / "backup.db"
    with pytest.raises(hushbeat.UserError, match="older copy"):
        noisy.run()
    noisy.run(accept_gap=True)
    assert hushbeat.status(noisy.store)["missing_windows"] == 3
    assert len(noisy.counts()) == 1 + 8


@one_driver
def test_an_operator_gives_up_what_a_restored_store_may_have_lost_unnoted(noisy):
    noisy.seal(3 * 3600)
    noisy.run(until=1100)
    for until in (3600 + 1100, None):  # repeating the option gives up nothing more
        noisy.run(until=until, restored_at=DAY_ONE + 3000)
    assert hushbeat.status(noisy.store)["missing_windows"] == 3
    assert len(noisy.counts()) == 1 + 8


@one_driver
def test_a_store_changes_logs_between_periods_only(exact, tmp_path):
    exact.seal()
    shutil.copytree(exact.folder, tmp_path / "other")
    exact.run(until=2000)
    with pytest.raises(hushbeat.UserError, match="out of another log"):
        exact.run(log=tmp_path / "other")
    exact.run()
    exact.run(log=tmp_path / "other", until=3600 + 1100)
    assert len(exact.counts()) == 5


def test_a_fleet_moves_to_a_successor_plan(exact, tmp_path):
    exact.send(901, exact.report())
    exact.mark(1100)
    exact.run(until=1100)
    plan = write_plan(tmp_path / "next.toml", **SMALL, **EXACT, name="next")
    new = hushbeat.init(plan, tmp_path / "next.db", after=exact.store, at=DAY_ONE + 3600)
    for second, window in ((3601, 3), (4501, 4)):
        renamed = exact.report(window)[:-8] + bytes.fromhex(new.fingerprint)
        exact.send(second, exact.report(window), renamed)
    exact.seal(2 * 3600)
    exact.run()
    assert exact.counts() == [1, 0, 0, 1]
    exact.plan, exact.store = plan, tmp_path / "next.db"
    exact.run()
    assert exact.counts() == [1, 0, 0, 0]
    assert hushbeat.status(exact.store)["budget_spent"]["local_epsilon"] == 20_000


def test_each_bad_record_is_counted_and_set_aside(exact):
    good = [exact.report() for _ in range(3)]
    bad = [
        ("truncated", exact.report()[:30]),
        ("oversized", exact.report()[:25] + b"\x04\0" + exact.report()[26:]),
        ("foreign", b"72 bpm"),
        ("future-dated", exact.report(window=2)),
        ("out-of-alphabet", exact.report(symbol=12)),
        ("out-of-alphabet", exact.report(cohort=2)),
        ("out-of-alphabet", exact.report(question=1)),
        ("out-of-span", exact.report(window=-1)),
    ]
    exact.send(
        901, *(value for _, value in bad), good[0] + bad[0][1] + good[1] + bad[4][1] + good[2]
    )
    exact.seal()
    assert exact.run() == {"counted": 3, "rejected": len(bad) + 2}
    found = sorted(exact.log.rejections(), key=lambda r: (r.offset, r.byte))
    assert [r.reason for r in found] == [reason for reason, _ in bad] + [
        "truncated",
        "out-of-alphabet",
    ]
    assert [r.byte for r in found[-2:]] == [35, 100]


def test_logs_hold_no_payload_and_no_exact_count(noisy, caplog):
    reports = [noisy.report() for _ in range(7919)]
    noisy.send(901, b"".join(reports), b"secret-reading")
    noisy.seal()
    with caplog.at_level(logging.DEBUG):
        assert noisy.run()["counted"] == 7919
    words = set(" ".join(caplog.messages).replace(",", "").split())
    assert words
    assert "7919" not in words
    for leak in ("secret-reading", reports[0][wire.NONCE].hex(), repr(reports[0])[2:-1]):
        assert leak not in caplog.text
    assert 7919 not in noisy.counts()
