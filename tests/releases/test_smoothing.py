"""The smoothed view: its algebra, its rows, and how near the truth it comes."""

import json

import numpy as np
import pytest
from scipy import linalg

import hushbeat
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_releases.estimation import QuestionReader
from hushbeat_releases.groups import Groups
from hushbeat_releases.ranges import Ranges
from hushbeat_releases.smoothing import reader
from hushbeat_releases.smoothing.process import Component, Process
from hushbeat_releases.smoothing.timescales import Timescales
from hushbeat_releases.smoothing.windows import Windows
from hushbeat_releases.views import SMOOTHED_NOTE
from support import chains, commands
from support.answered import answered_store, release
from support.plans import DAY_ONE, EXACT, RESTING, make_lock
from support.secure import KEYS
from support.statistics import has_variance

HOUR = 3600
HOURLY = {"time__window": "1h", "expected_devices": 50_000, "heart_rate__zone_edges_bpm": [70]}
SECURE = {"version": 2, "secure": KEYS, "device": {"reports_per_period": 1}}


def curve(start):
    """A daily rhythm on a level that drifts."""
    days = (start - DAY_ONE) / DAY
    return 72 + 7 * np.sin(2 * np.pi * days) + np.sin(days)


def fleet(lock, random, bpm=curve, devices=None):
    """People lie evenly within 15 of the curve."""

    def answers(start):
        size = devices(start) if devices else lock.plan.expected_devices // len(lock.plan.cohorts)
        counts = random.binomial(size, lock.plan.sampling_rate(0), len(lock.plan.cohorts))
        return [bpm(start) + random.uniform(-15, 15, count) for count in counts]

    return answers


def made(folder, days, plan=HOURLY, **world):
    lock, random = make_lock(**plan), np.random.default_rng(1)
    with answered_store(folder / "s.db", lock, fleet(lock, random, **world), days, random) as store:
        return store.address


def rows(store, view="smoothed", cohort="a", statistic="mean_bpm", **options):
    table = hushbeat.read_releases(store, view, cohort=cohort, statistic=statistic, **options)
    return table.to_pandas().assign(start=table["window_start"].cast("int64").to_numpy())


def rmse(found, truth):
    return np.sqrt(((found.value - truth) ** 2).mean(skipna=False))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return made(tmp_path_factory.mktemp("month"), 32)


def test_the_blocks_give_the_posterior_of_the_whole_covariance():
    random, timescales, runs = np.random.default_rng(1), Timescales(6 * HOUR), [5, 20, 20, 3, 20, 9]
    starts = 6 * HOUR * np.sort(random.choice(120, sum(runs), replace=False))
    noise = [np.cov(random.normal(size=(run, 50))) for run in runs]
    y, variance, gain, surge = random.uniform(0.5, 2, (4, 1, len(starts)))
    scales = random.uniform(0.5, 2, (1, len(Component)))
    process = Process(Ranges(starts, starts + 6 * HOUR, 0 * starts), noise, timescales)
    found = process.posterior(y, variance, gain, scales, surge)

    lags = np.abs(starts[:, None] - starts)
    waves = [k**-2 * np.sinc(k / 4) ** 2 * np.cos(2 * np.pi * k * lags / DAY) for k in (1, 2)]
    kernels = {
        Component.LEVEL: np.ones(lags.shape),
        Component.BROAD: sum(waves) / 1.25,
        Component.SLOW: np.exp(-lags / timescales.slow),
        Component.QUICK: surge.T * np.exp(-lags / timescales.quick) * surge,
        Component.FRESH: np.eye(len(starts)),
    }
    kernels = {one: scales[0, one] ** 2 * kernel for one, kernel in kernels.items()}
    prior = sum(kernels.values())
    inverse = np.linalg.inv(
        prior + gain.T * linalg.block_diag(*noise) * gain + np.diag(variance[0])
    )
    pull = inverse @ y[0]
    assert found.mean[0] == pytest.approx(prior @ pull)
    assert found.variance[0] == pytest.approx(np.diag(prior - prior @ inverse @ prior))
    assert found.quick[0] == pytest.approx(kernels[Component.QUICK] @ pull)
    for one, kernel in kernels.items():
        assert found.energy[0, one] == pytest.approx(pull @ kernel @ pull)
        assert found.freedom[0, one] == pytest.approx(np.trace(inverse @ kernel))


@pytest.mark.parametrize(
    "plan", [{"release__mechanism": "binary-tree", **SECURE}, {"release__mechanism": "sqrt"}]
)
def test_windows_have_the_covariance_that_is_stated(tmp_path, plan):
    """With no reports, the sums are pure noise. Taken as independent, they fail the same test."""
    lock = make_lock(**{**HOURLY, "cohorts": list("abcdefghijklmnop"), **plan})
    with answered_store(
        tmp_path / "s.db", lock, lambda _: [[]] * 16, 8, np.random.default_rng(1)
    ) as s:
        groups = Groups.named(lock.plan.cells, lock.plan.cohorts)
        question = QuestionReader(s, s.progress(), 0, groups, HOUR)
        windows = Windows.released(question, DAY_ONE, DAY_ONE + 8 * DAY, HOUR, None)
        sums = windows.totals(question).sums.reshape(len(windows), -1)
    covariance = linalg.block_diag(*windows.covariances)
    assert has_variance(np.linalg.solve(np.linalg.cholesky(covariance), sums), 1)
    days = np.kron(np.eye(8), np.ones(24))
    assert has_variance(days @ sums, (days @ covariance @ days.T)[0, 0])
    assert not has_variance(days @ sums, (days @ np.diag(covariance))[0])


@pytest.mark.parametrize(
    ("statistic", "truth"),
    [("mean_bpm", curve), ("share_zone_70_200", lambda start: (curve(start) - 55) / 30)],
)
def test_it_halves_the_error_and_covers_the_truth(store, statistic, truth):
    raw, smoothed = (rows(store, view, statistic=statistic) for view in ("window", "smoothed"))
    true = truth(raw.start)
    assert rmse(smoothed, true) < 0.5 * rmse(raw, true)
    assert ((smoothed.low <= true) & (true <= smoothed.high)).mean() > 0.9
    assert (smoothed.high - smoothed.low).mean() < 0.6 * (raw.high - raw.low).mean()


@pytest.mark.slow
def test_a_row_does_not_depend_on_the_others_asked_for(store):
    everything = rows(store, cohort=None, statistic=None)
    assert set(everything.statistic) == {"mean_bpm", "share_zone_40_70", "share_zone_70_200"}
    assert not everything.final.any()
    since, until = DAY_ONE + 27 * DAY + HOUR, DAY_ONE + 29 * DAY
    some = rows(store, cohort="b", since=since, until=until)
    same = everything.query(
        "cohort == 'b' and statistic == 'mean_bpm' and @since <= start < @until"
    )
    assert some.value.tolist() == pytest.approx(same.value.tolist(), abs=2e-4)


def test_a_fever_in_a_quiet_month_keeps_its_height(tmp_path):
    def fever(start):
        return (start >= DAY_ONE + 20 * DAY) & (start < DAY_ONE + 20 * DAY + 8 * HOUR)

    plan = {**HOURLY, "expected_devices": 100_000, "heart_rate__zone_edges_bpm": []}
    found = rows(made(tmp_path, 28, plan, bpm=lambda t: curve(t) + 5 * fever(t)), cohort="")
    assert (found.value - curve(found.start))[fever(found.start)].mean() > 3.5


def test_it_fills_suppressed_windows_but_never_gaps(tmp_path):
    lock, random = make_lock(**{**HOURLY, "expected_devices": 2400}), np.random.default_rng(1)
    with answered_store(tmp_path / "s.db", lock, fleet(lock, random), 10, random) as store:
        store.skip(DAY_ONE + 12 * DAY, "lost")
        release(store, fleet(lock, random), 10, random, last_spans=5)
    raw, smoothed = rows(store.address, "window"), rows(store.address)
    assert smoothed.start.tolist() == raw.start.tolist()
    assert len(raw) == 19 * 24 + 5
    assert raw.value.isna().mean() > 0.95
    assert rmse(smoothed, curve(smoothed.start)) < 6


def test_it_gives_nothing_for_days_on_which_nobody_reports(tmp_path):
    found = rows(made(tmp_path, 8, devices=lambda start: 25_000 * (start >= DAY_ONE + 4 * DAY)))
    assert found.value[: 2 * 24].isna().all()
    later = found[4 * 24 :]
    assert rmse(later, curve(later.start)) < 2


def test_exact_releases_stay_as_they_are(tmp_path):
    plan = {**EXACT, "time__window": "1d", "heart_rate__range_bpm": [50, 100]}
    jumpy = made(tmp_path, 9, plan, bpm=lambda t: 70 + t // DAY % 2 * 9, devices=lambda _: 2000)
    assert rows(jumpy).value.tolist() == pytest.approx(rows(jumpy, "window").value, abs=0.01)


def test_daily_windows_have_a_weekly_rhythm_on_the_local_clock(tmp_path):
    def weekly(start):
        return 65 + 2.0 * (start // DAY % 7 >= 5)

    time = {"window": "1d", "clock": "local", "origin": "2026-02-01"}
    plan = {**SECURE, "time": time, "heart_rate": None, "question": [RESTING]}
    daily = made(tmp_path, 140, {**plan, "expected_devices": 1000}, bpm=weekly)
    raw, smoothed = (rows(daily, view, "", "resting.mean") for view in ("window", "smoothed"))
    assert rmse(smoothed, weekly(raw.start)) < 0.6 * rmse(raw, weekly(raw.start))


def test_late_reports_count_where_they_are_released(tmp_path):
    lock, random = make_lock(**HOURLY, time__revisions=["6h"]), np.random.default_rng(1)
    with answered_store(tmp_path / "s.db", lock, fleet(lock, random), 3, random) as store:
        late = fleet(lock, random, lambda start: curve(start) + 20)
        release(store, late, 2, random, revision=1, last_spans=11)
    newest, first = rows(store.address), rows(store.address, revision=0)
    assert newest.revision.tolist() == [1] * 35 + [0] * 37
    assert (newest.value - first.value)[:35].mean() == pytest.approx(10, abs=2)


@pytest.mark.parametrize("window", ["1h", "3h", "1d"])
def test_it_goes_on_across_a_change_of_plan(tmp_path, window):
    plans = [
        (make_lock(**chains.OLD), 6),
        (make_lock(**{**chains.GROWN, "time__window": window}), 1),
    ]
    stores, at = chains.make_chain(tmp_path, plans, devices=10_000), DAY_ONE + 6 * DAY
    joined = rows(stores, cohort=["a", "c"], statistic=["mean_bpm", "resting.mean"])
    alone = rows(stores[1], cohort=["a", "c"], statistic=["mean_bpm", "resting.mean"])
    assert joined.start.min() == DAY_ONE
    joined = joined[joined.start >= at].reset_index()
    old = (joined.cohort == "a") & (joined.statistic == "mean_bpm")
    assert ((joined.high - joined.low) < 0.995 * (alone.high - alone.low))[old].all()
    assert joined.value[~old].tolist() == pytest.approx(alone.value[~old].tolist(), abs=0.3)


def test_what_cannot_be_smoothed_is_refused(store, monkeypatch):
    with pytest.raises(UserError, match="Only a mean or a share"):
        rows(store, statistic="reports")
    monkeypatch.setattr(reader, "MOST_VALUES", 1000)
    assert len(rows(store, until=DAY_ONE + HOUR)) == 1
    with pytest.raises(UserError, match="smooth 2,304 values at once"):
        rows(store, cohort=None)


@pytest.mark.slow
def test_an_export_is_labelled_an_estimate(store):
    options = "--view", "smoothed", "--cohort", "a", "--until", "2026-03-02", "--guarantee"
    done = commands.hushbeat("export", store, *options, "--format", "json")
    assert json.loads(done.stdout)["guarantee"]["notes"] == [SMOOTHED_NOTE]
    assert SMOOTHED_NOTE in done.stderr
