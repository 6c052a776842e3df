"""Comparisons: what they take away from what, and whether their errors are the real ones."""

import json
from datetime import date
from functools import partial

import numpy as np
import pytest
from scipy import stats

import hushbeat
from hushbeat_core.errors import UserError
from hushbeat_core.times import DAY, format_time
from hushbeat_privacy.release.square_root import SquareRoot
from hushbeat_privacy.release.tree import Tree
from hushbeat_releases.comparing.difference import comparison_report
from hushbeat_releases.comparing.request import Comparison
from support import chains, commands
from support.answered import answered_store, release, sample
from support.plans import DAY_ONE, EXACT, RESTING, make_lock
from support.secure import KEYS
from support.statistics import has_variance

HOUR = 3600
WITH_SD = {**RESTING, "signal": "heart_rate", "statistics": ["mean", "sd"]}
ARMS = {
    "version": 2,
    "cohorts": {"arm": ["a", "b"], "age": ["young", "old"]},
    "expected_devices": 4000,
    "heart_rate": None,
    "time__window": "1d",
    "question": [WITH_SD],
}
SECURE_ARMS = {**ARMS, "secure": KEYS, "device": {"reports_per_period": 1}}


def day(number):
    return DAY_ONE + round(number * DAY)


def compared(store, *names, **options):
    return comparison_report(store, Comparison(*names, **options))


def trial(path, lock, days=10, size=1000, seed=1):
    """Arm a runs 2 above arm b, and 3 more from the sixth day. Everybody persists."""
    random = np.random.default_rng(seed)
    people = 65 + 7 * stats.norm.ppf((np.arange(size) + 0.5) / size)

    def answers(start):
        more = 2 + 3 * (start >= day(5))
        return [sample(people + shift, lock, random) for shift in (more, more, 0, 0)]

    return answered_store(path, lock, answers, days, random)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with trial(tmp_path_factory.mktemp("arms") / "store.db", make_lock(**ARMS)) as made:
        yield made


@pytest.mark.parametrize(
    ("names", "options", "truth", "signs"),
    [
        (("a/*", "b/*"), {}, 3.5, [1, -1]),
        (("b/old", "a/young"), {"until": day(5)}, -2, [1, -1]),
        (("a/*",), {"baseline_until": day(5)}, 3, [1, -1]),
        (("a/*", "b/*"), {"since": day(5), "baseline_since": day(1)}, 3, [1, -1, -1, 1]),
    ],
)
def test_it_finds_each_kind_of_difference(store, names, options, truth, signs):
    report = compared(store, *names, **options)
    assert abs(report["difference"] - truth) < 6 * report["noise_error"] < 3
    assert report["low"] < report["difference"] < report["high"]
    assert [term["sign"] for term in report["terms"]] == signs


def test_terms_are_the_exported_values(store):
    rows = hushbeat.read_releases(
        store.address, "trailing:10d", cohort=["a/*", "b/*"], statistic="resting.mean"
    )
    terms = compared(store, "a/*", "b/*")["terms"]
    assert [term["value"] for term in terms] == rows["value"].to_pylist()


def test_more_days_bring_less_noise_but_no_more_people(store):
    one, five = (compared(store, "a/*", "b/*", until=day(days)) for days in (1, 5))
    assert five["noise_error"] == pytest.approx(one["noise_error"] / 5**0.5, rel=0.2)
    assert five["terms"][0]["people"] == pytest.approx(2000, rel=0.1)
    assert five["people_error"] == pytest.approx(7 * (2 / 2000) ** 0.5, rel=0.3)


def test_people_are_counted_when_few_report_in_a_window(tmp_path):
    lock = make_lock(**{**ARMS, **EXACT, "time__window": "3h"})
    with trial(tmp_path / "store.db", lock, days=5) as sampled:
        term = compared(sampled, "a/*", "b/*")["terms"][0]
    assert (term["people"], term["sd"]) == pytest.approx((2000, 7), rel=0.07)


def test_shared_people_cancel_between_groups_but_not_between_spans(store):
    arms, with_fleet = (compared(store, "a/*", other, until=day(5)) for other in ("b/*", ""))
    for key in ("noise_error", "people_error"):
        assert with_fleet[key] == pytest.approx(arms[key] / 2, rel=0.1)
    spans = compared(store, "b/*", baseline_until=day(5))
    assert spans["people_error"] == pytest.approx(arms["people_error"], rel=0.25)


def test_without_an_sd_the_range_bounds_the_spread(tmp_path):
    with trial(tmp_path / "store.db", make_lock(**{**ARMS, "question": [RESTING]})) as plain:
        term = compared(plain, "b/*", "a/*")["terms"][0]
    assert term["sd_source"] == "bound"
    assert term["sd"] == pytest.approx((25 * 35) ** 0.5, rel=0.01)


def test_a_share_of_none_among_few_people_is_not_certain(tmp_path):
    question = {"name": "high", "kind": "yes-no", "signal": "resting_bpm", "above": 80}
    lock = make_lock(**{**ARMS, **EXACT, "question": [question]})
    answers, random = [[1] * 20, [1] * 20, [0] * 10 + [1] * 10, [1] * 20], np.random.default_rng(1)
    with answered_store(tmp_path / "s.db", lock, lambda _: answers, 30, random) as shares:
        none, half = (compared(shares, other, "a/young") for other in ("a/old", "b/young"))
    assert (none["statistic"], none["difference"]) == ("high.share_yes", 0)
    assert 0.1 < none["high"] < 0.25
    assert 0.2 < half["low"] < half["difference"] == 0.5


@pytest.mark.parametrize("strategy", [Tree(sizes=(1, 2, 6)), SquareRoot.over(13)])
def test_a_strategy_knows_the_covariance_of_its_sums(strategy):
    variances = [1.0, 2.0, 0.5][: len(strategy.sizes)]
    counts = [13 // size for size in strategy.sizes]
    nodes = np.split(np.diag(np.sqrt(np.repeat(variances, counts))), np.cumsum(counts)[:-1])
    starts, stops = np.triu_indices(14, 1)
    weights = strategy.read(nodes, variances, starts, stops)[0]
    expected = weights @ weights.T
    assert strategy.covariance(variances, starts, stops) == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
def test_the_noise_error_allows_for_shared_cells_windows_and_nodes(tmp_path):
    """Each day is a trial. It would fail if terms that share noise were taken as independent."""
    plan = {**SECURE_ARMS, "time__window": "6h", "release__mechanism": "sqrt"}
    lock, random, days = make_lock(**plan), np.random.default_rng(2), 60
    people = np.linspace(55, 75, 1000)
    answers = lambda _: [sample(people, lock, random) for _ in range(4)]  # noqa: E731
    with answered_store(tmp_path / "store.db", lock, answers, days, random) as still:
        reports = [
            compared(
                still,
                "a/*",
                "",
                since=day(n),
                until=day(n + 0.75),
                baseline_since=day(n),
                baseline_until=day(n + 1),
            )
            for n in range(days)
        ]
        alone = compared(still, "a/*", "b/*", until=day(1))["noise_error"]
    assert has_variance([one["difference"] / one["noise_error"] for one in reports], 1)
    assert not has_variance([one["difference"] / alone for one in reports], 1)


def test_gaps_are_left_out_and_told(tmp_path):
    lock, random = make_lock(**ARMS), np.random.default_rng(1)
    with trial(tmp_path / "store.db", lock, days=2) as broken:
        broken.skip(day(4), "lost")
        release(broken, lambda _: [[65] * 1000] * 4, 2, random)
        term = compared(broken, "b/*", "a/*", until=day(99))["terms"][0]
        with pytest.raises(UserError, match="releases run from 2026-03-01"):
            compared(broken, "a/*", "b/*", since=day(2), until=day(4))
    assert (term["missing_seconds"], term["until"]) == (2 * DAY, format_time(day(6)))
    assert term["people"] == pytest.approx(2000, rel=0.1)


@pytest.mark.slow
def test_a_suppressed_group_gives_no_difference(tmp_path):
    with trial(tmp_path / "store.db", make_lock(**ARMS), days=2, size=1) as empty:
        report = compared(empty, "a/*", "b/*")
    assert report["suppressed"]
    assert (report["difference"], report["low"], report["high"]) == (None, None, None)
    words = commands.hushbeat("compare", empty.address, "--against", "b/*").stdout
    assert "drowns" in words and "share people" in words


def test_spans_wait_equally_long_for_late_reports(tmp_path):
    lock = make_lock(**{**ARMS, **EXACT, "time__revisions": ["2d"]})
    with trial(tmp_path / "store.db", lock, days=4) as revised:
        release(revised, lambda _: [[90] * 1000] * 4, 2, np.random.default_rng(1), revision=1)
        change = compared(revised, "b/*", baseline_until=day(2))
        early = partial(compared, revised, "b/*", "a/*", until=day(2))
        assert (change["revision"], change["final"]) == (0, False)
        assert abs(change["difference"]) < 0.5
        assert (early()["revision"], early()["final"]) == (1, True)
        assert early()["difference"] == pytest.approx(early(revision=0)["difference"] / 2, abs=0.3)


def test_it_crosses_a_change_of_plan(tmp_path):
    stores = chains.across(tmp_path, {**chains.GROWN, "time__window": "6h"})
    report = hushbeat.compare(stores[::-1], "b", "a", since=day(3), until=day(5))
    assert abs(report["difference"] - 4) < 6 * report["noise_error"] < 1.5
    assert report["terms"][0]["people"] == pytest.approx(200_000 * 2 / 3, rel=0.03)
    change = hushbeat.compare(stores, "b", until=day(5), baseline_until=chains.AT)
    assert abs(change["difference"] - 8) < 6 * change["noise_error"] < 1.5
    assert hushbeat.compare(stores, "c", "a")["terms"][1]["since"] == format_time(chains.AT)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cohort": "a/*"}, "nothing to compare with"),
        ({"cohort": "*/*", "against": ""}, "same cells"),
        ({"against": "c/*"}, "c/"),
        ({"against": "a/*", "statistic": "resting.sd"}, "such as resting.mean"),
        ({"against": "a/*", "statistic": "resting.maen"}, "Did you mean 'resting.mean'"),
        ({"against": "a/*", "since": day(2), "until": day(1)}, "span is empty"),
        ({"against": "a/*", "since": day(20)}, "Nothing is released"),
        ({"against": "a/*", "since": day(9.5)}, "Begin it where that does, at 2026-03-10T00"),
        ({"against": "a/*", "statistic": "resting"}, "Did you mean 'resting.mean'"),
        ({"baseline_since": day(1)}, "baseline has no end"),
        ({"baseline_since": day(2), "since": day(1)}, "baseline is empty"),
        ({"since": day(0), "baseline_until": day(30)}, "same windows"),
    ],
)
def test_mistakes_are_named(store, options, message):
    with pytest.raises(UserError, match=message):
        hushbeat.compare(store.address, **options)


@pytest.mark.slow
def test_the_command_prints_what_python_gives(store):
    arguments = "compare", store.address, "--cohort", "a/*", "--against", "b/*"
    printed = json.loads(commands.hushbeat(*arguments, "--json").stdout)
    assert printed == hushbeat.compare(store.address, "a/*", "b/*")
    words = commands.hushbeat(*arguments, "--baseline-until", "2026-03-06").stdout
    assert "more than chance explains" in words
    assert words.count("(released)") == 4


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (("a/*", "b/*"), {"since": day(-1.5), "until": day(30.5)}, []),
        (("a/*", "b/*"), {"baseline_until": day(5)}, []),
        (
            ("a/*",),
            {"baseline_until": day(4.25)},
            ["span starts at 2026-03-06T00:00:00Z, not 2026-03-05T06", "baseline ends at"],
        ),
        (("", "b/*"), {}, ["share people"]),
        (("a/*",), {"since": day(1), "baseline_until": day(5)}, ["overlap"]),
    ],
)
def test_notes_tell_of_moved_times_and_of_overlaps(store, names, options, expected):
    notes = compared(store, *names, **options)["notes"]
    assert len(notes) == len(expected)
    assert all(words in note for words, note in zip(expected, notes, strict=True))


def test_python_takes_a_date_for_a_time(store):
    report = hushbeat.compare(store.address, "a/*", baseline_until=date(2026, 3, 6))
    assert report == compared(store, "a/*", baseline_until=day(5))
