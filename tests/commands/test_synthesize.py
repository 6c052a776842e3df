"""Limits on errors are over six deviations of the noise wide, unless they are the targets."""

import csv
import io

import numpy as np
import pytest
from typer.testing import CliRunner

from hushbeat.cli import app
from hushbeat.synthesis.cohorts import fit
from hushbeat.synthesis.distributions import usual_shares
from hushbeat.synthesis.series import draw_people
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY
from hushbeat_device_sim.importers import read_readings
from hushbeat_device_sim.people import populate
from hushbeat_pipelines.commit import noisy_nodes
from hushbeat_releases.store import Level, Store
from support.plans import DAILY, DAY_ONE, make_lock
from support.shared_data import shared_data

pytestmark = pytest.mark.slow

STATISTICS = ["mean_bpm", "histogram"]
COHORTS = ['=a, "b"', "70", "nobody"]
RANDOM = np.random.default_rng(1)


def synthesize(*arguments):
    return CliRunner().invoke(app, ["synthesize", *map(str, arguments)], catch_exceptions=False)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def window_sums(lock, *cohorts):
    """The features of real reports, from each cohort's window means."""
    question, sizes = lock.questions[0], [len(bpm) for bpm in cohorts]
    symbols = question.client.perturb(np.clip(np.concatenate(cohorts), 40, 200)[:, None])
    return question.aggregator.features.tally(
        symbols, np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    ).ravel()


def write_period(store, start, leaves):
    window, nodes = store.lock.plan.time.window, noisy_nodes(store.lock, 0, leaves, 0)
    levels = [Level(level, start + due * window, sums) for level, due, sums in nodes]
    store.write((0, 0), start, start + len(leaves) * window, levels)


def new_store(path, lock):
    store = Store.create(path, lock)
    store.begin(DAY_ONE)
    return store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A day, a gap of a day, a day and half a day.

    The first cohort is at 60 bpm until noon and 90 after. The second is half its size, at 75, and
    half worn. The third is empty.
    """
    lock = make_lock(cohorts=COHORTS, time__window="6h", heart_rate__statistics=STATISTICS)
    path = tmp_path_factory.mktemp("synthesis") / "store.db"
    second = np.append(RANDOM.normal(75, 8, 50_000), np.full(50_000, np.nan))
    leaves = np.array(
        [window_sums(lock, RANDOM.normal(bpm, 6, 200_000), second, []) for bpm in (60, 60, 90, 90)]
    )
    with new_store(path, lock) as opened:
        write_period(opened, DAY_ONE, leaves)
        opened.skip(DAY_ONE + 2 * DAY, "lost")
        write_period(opened, DAY_ONE + 2 * DAY, leaves)
        write_period(opened, DAY_ONE + 3 * DAY, leaves[:2])
    return path


def test_the_newest_whole_day_is_written_as_csv_that_readings_reads(store, tmp_path):
    # Unseeded, one in twenty of a half-worn cohort has no reading all day, and so no row.
    result = synthesize(store, "--people", 30, "--seed", 1, "--out", tmp_path / "people.csv")
    assert (result.exit_code, result.stdout) == (0, "")
    for words in ("Kept:", "Only modelled: one person's course", "'nobody' is left out"):
        assert words in result.stderr
    rows = list(csv.DictReader((tmp_path / "people.csv").open()))
    assert list(rows[0]) == ["person", "time", "bpm", "cohort"]
    cohorts = list({row["person"]: row["cohort"] for row in rows}.values())
    assert cohorts == ["'" + COHORTS[0]] * 20 + ["70"] * 10
    readings = read_readings([tmp_path / "people.csv"])
    assert (len(readings.persons), readings.zone_known) == (30, True)
    assert readings.bpm.tolist() == [float(row["bpm"]) for row in rows]
    assert (readings.time.min(), readings.time.max()) == (DAY_ONE + 2 * DAY, DAY_ONE + 3 * DAY - 60)


def test_each_cohort_keeps_its_course_through_the_day_its_spread_and_its_wear(store):
    with Store(store) as opened:
        batches = list(draw_people(fit(opened, None, None, None), 1500, seed=1))
    first, second = (np.vstack([bpm for name, bpm in batches if name == c]) for c in COHORTS[:2])
    assert np.nanmean(first[:, :720]) == pytest.approx(60, abs=2.5)
    assert np.nanmean(first[:, 720:]) == pytest.approx(90, abs=2.5)
    assert np.nanmean(second) == pytest.approx(75, abs=2.5)
    assert np.nanmean(first[:, 1080:], axis=1).std() == pytest.approx(6.5, abs=2)
    assert np.isnan(second).mean() == pytest.approx(0.5, abs=0.07)
    this, following = first[:, 100:102][~np.isnan(first[:, 100:102]).any(axis=1)].T
    assert np.corrcoef(this, following)[0, 1] > 0.8


def test_a_seed_fixes_the_people(store):
    same, again, other = (synthesize(store, "--people", 2, "--seed", s).stdout for s in (1, 1, 2))
    assert same == again != other


def test_a_gap_in_the_releases_is_a_gap_in_the_readings(store):
    result = synthesize(store, "--people", 3, "--since", "2026-03-01", "--cohort", "")
    assert "Part of the span is not released" in result.stderr
    rows = rows_of(result)
    assert {row["time"][:10] for row in rows} == {"2026-03-01", "2026-03-03", "2026-03-04"}
    assert max(row["time"] for row in rows) < "2026-03-04T12"
    assert {row["cohort"] for row in rows} == {""}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--people", 0], "1 to 1,000,000"),
        (["--people", 10**6, "--since", "2026-03-01"], "fewer people"),
        (["--seed", -1], "negative"),
        (["--cohort", "nobod"], "Did you mean 'nobody'"),
        (["--cohort", "nobody"], "suppressed"),
        (["--since", "2026-03-02", "--until", "2026-03-03"], "No window in that span"),
        (["--since", "2027-01-01"], "The store runs from 2026-03-01"),
        (["--since", "2026-03-03", "--until", "2026-03-01"], "span is empty"),
    ],
)
def test_mistakes_are_named(store, arguments, words):
    with pytest.raises(UserError, match=words):
        synthesize(store, "--people", 1, *arguments)


def test_a_final_slash_names_a_folder(store, tmp_path):
    assert synthesize(store, "--people", 1, "--out", f"{tmp_path}/new/").exit_code == 0
    assert (tmp_path / "new" / "synthetic.csv").read_text().startswith("person,time,bpm")


def test_fitting_leaves_the_lock_as_it_was(store):
    with Store(store) as opened:
        before = opened.lock.questions[0].collector.statistics
        fit(opened, None, None, None)
        assert opened.lock.questions[0].collector.statistics == before
    assert "coverage" not in {statistic.measure for statistic in before}


def test_the_store_is_never_overwritten(store):
    with pytest.raises(UserError, match="the store itself"):
        synthesize(store, "--people", 1, "--out", store)


@pytest.mark.parametrize(
    ("statistics", "words"),
    [(["mean_bpm"], "histogram statistic"), (STATISTICS, "released nothing")],
)
def test_a_store_with_nothing_to_draw_from_says_why(tmp_path, statistics, words):
    Store.create(tmp_path / "store.db", make_lock(heart_rate__statistics=statistics)).close()
    with pytest.raises(UserError, match=words):
        synthesize(tmp_path / "store.db", "--people", 1)


def test_noise_in_far_bins_is_dropped_and_a_clear_second_peak_is_kept():
    shares = np.array([0.0, 0.3, 0.5, 0.1, 0.0, 0.02, 0.0, 0.1, 0.005])
    assert usual_shares(shares, np.full(9, 0.01)) == pytest.approx(
        [0, 0.3, 0.5, 0.1, 0, 0, 0, 0.1, 0]
    )


@pytest.mark.parametrize("statistics", [STATISTICS, ["histogram"]], ids=["with mean", "without"])
def test_a_small_fleet_is_pooled_and_not_biased_upwards(tmp_path, statistics):
    """Clipping each window's noisy histogram would put the mean far too high."""
    lock = make_lock(cohorts=["a"], expected_devices=25_000, heart_rate__statistics=statistics)
    with new_store(tmp_path / "store.db", lock) as opened:
        leaves = [window_sums(lock, RANDOM.normal(70, 10, 250)) for _ in range(95)]
        write_period(opened, DAY_ONE, np.array(leaves))
        model = fit(opened, None, None, None)
    assert len(model.minutes) == 95 * 15
    assert (model.cohorts[0].block_of_minute >= 0).all()
    assert model.cohorts[0].block_seconds > 900
    bpm = np.vstack([bpm for _, bpm in draw_people(model, 600, seed=1)])
    assert np.nanmean(bpm) == pytest.approx(70, abs=5)


def test_a_million_devices_on_real_days_meet_the_targets(tmp_path):
    readings = read_readings(sorted(shared_data("population").glob("*.csv.gz")))
    minutes = populate(["a"], 10**6, start=DAY_ONE, readings=readings).minutes(DAY_ONE // 60, 1440)
    windows = np.ma.masked_invalid(minutes).reshape(len(minutes), 96, 15).mean(axis=2)
    lock = make_lock(cohorts=["a"], heart_rate__statistics=STATISTICS, device__mechanism="optimal")
    reporting = (RANDOM.choice(means, 10**6 // 96) for means in windows.filled(np.nan).T)
    with new_store(tmp_path / "store.db", lock) as opened:
        write_period(opened, DAY_ONE, np.array([window_sums(lock, bpm) for bpm in reporting]))
        model = fit(opened, None, None, None)
    drawn = np.vstack([bpm for _, bpm in draw_people(model, 4000, seed=1)])

    def hourly(bpm):
        return np.nanmean(bpm.reshape(len(bpm), 24, 60), axis=(0, 2), dtype=np.float64)

    def cdf(bpm):
        counts, _ = np.histogram(bpm[~np.isnan(bpm)], 3000, (0, 300))
        return counts.cumsum() / counts.sum()

    assert np.sqrt(np.mean((hourly(drawn) - hourly(minutes)) ** 2)) < 1.2
    assert np.abs(cdf(drawn) - cdf(minutes)).max() < 0.06


def test_a_roll_up_is_drawn_on_the_local_clock_from_the_origin(tmp_path):
    time = {"window": "6h", "clock": "local", "origin": "2026-02-01T04:30:00Z"}
    cohorts = {"region": ["north", "south"], "age": ["young", "old"]}
    lock = make_lock(version=2, cohorts=cohorts, time=time, heart_rate__statistics=STATISTICS)
    start = DAY_ONE + 16_200
    leaves = [
        window_sums(lock, *(RANDOM.normal(rate, 6, 50_000) for rate in (bpm, bpm, 75, 75)))
        for bpm in (60, 60, 90, 90)
    ]
    with Store.create(tmp_path / "store.db", lock) as store:
        store.begin(start)
        write_period(store, start, np.array(leaves))
        write_period(store, start + DAY, np.array(leaves[:1]))
    result = synthesize(store.address, "--people", 60, "--cohort", "north/*", "--seed", 1)
    rows = rows_of(result)
    assert (min(row["time"] for row in rows), rows[0]["cohort"]) == (
        "2026-03-01T04:30:00Z",
        "north/*",
    )
    late = [float(row["bpm"]) for row in rows if row["time"] >= "2026-03-01T16:30"]
    assert np.mean(late) == pytest.approx(90, abs=6)
    assert "own clock" in result.stderr


def test_a_plan_without_heart_rate_is_refused(tmp_path):
    new_store(tmp_path / "store.db", make_lock(**DAILY)).close()
    with pytest.raises(UserError, match="nothing about heart rate"):
        synthesize(tmp_path / "store.db", "--people", 1)
