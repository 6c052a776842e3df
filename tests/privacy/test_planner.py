import json

import numpy as np
import pytest
from rich.console import Console

import hushbeat
from hushbeat.commands.plan_report import report
from hushbeat_core.times import DAY, parse_time
from hushbeat_privacy import advice
from hushbeat_privacy.clock_warnings import clock_warnings
from hushbeat_privacy.forecast import forecast, generic_priors
from hushbeat_privacy.group_sizes import MOST_SIZES, size_classes
from support.plans import DAILY, ELEVATED, RESTING, STEPS, make_lock, make_plan, write_plan
from support.secure import KEYS

SLEEPING = {**RESTING, "name": "asleep", "signal": "heart_rate", "hours": [0, 6]}
MANY_CELLS = {
    "town": {f"t{number}": 1 + number for number in range(100)},
    "age": {f"a{number}": 100 + number for number in range(100)},
}
# The advice on a number solves its optimal table, which takes seconds. That on a share does not.
QUICK = {"statistic": "elevated.share_yes"}


def assessed(tmp_path, changes=(), **options):
    return hushbeat.assess_plan(write_plan(tmp_path / "p.toml", **DAILY | dict(changes)), **options)


def page(facts):
    console = Console(width=80, markup=False)
    with console.capture() as printed:
        for part in report(facts):
            console.print(part)
    return printed.get()


def error_of(facts, cohort, statistic):
    (group,) = (group for group in facts["groups"] if cohort in group["cohorts"])
    return next(error for error in group["errors"] if error["statistic"] == statistic)


def test_groups_of_one_size_share_a_forecast(tmp_path):
    facts = assessed(tmp_path, **QUICK)
    assert [(group["cohorts"], round(group["devices"])) for group in facts["groups"]] == [
        ([""], 1_000_000),
        (["north/*"], 600_000),
        (["south/*"], 390_000),
        (["islands/*"], 10_000),
        (["*/young", "*/old"], 500_000),
        (["north/young", "north/old"], 300_000),
        (["south/young", "south/old"], 195_000),
        (["islands/young", "islands/old"], 5_000),
    ]
    cell, region = (error_of(facts, name, "steps.mean") for name in ("islands/old", "islands/*"))
    assert cell["unit"] == "steps"
    assert region["release"] == pytest.approx(cell["release"] / 2**0.5)
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts


def test_a_region_can_be_shown_where_its_cells_are_not(tmp_path):
    cohorts = {"region": {"north": 99, "islands": 1}, "age": list("abcdefghij")}
    facts = assessed(tmp_path, {"cohorts": cohorts, "expected_devices": 200_000}, **QUICK)
    assert error_of(facts, "islands/*", "resting.mean")["shown"]
    assert not error_of(facts, "islands/a", "resting.mean")["shown"]
    assert "drowned" in page(facts)
    assert "islands/a, is expected to hold about 200 people" in facts["warnings"][0]


def test_many_sizes_are_gathered_and_no_group_is_lost():
    cells = make_plan(**DAILY | {"cohorts": MANY_CELLS}).cells
    classes = size_classes(cells)
    assert len(classes) <= 1 + 3 * MOST_SIZES
    named = sorted(name for one in classes for name in one.cohorts)
    assert named == sorted(["", *cells.names, *cells.roll_ups])
    for one in classes:
        shares = np.array([cells.shares[cells.members(name)].sum() for name in one.cohorts])
        assert (shares.min(), shares.max()) == pytest.approx(one.share_range)
        assert shares == pytest.approx(one.share, rel=0.15)


@pytest.mark.slow
def test_ten_thousand_cells_make_a_short_page(tmp_path):
    facts = assessed(tmp_path, {"cohorts": MANY_CELLS})
    text = page(facts)
    assert len(text.splitlines()) < 140
    assert "Drowned, of 10,000 cells: resting.mean in" in text
    assert "too few for 10,000 cohorts" in facts["small_fleet"]
    assert len(facts["warnings"]) == 1  # of the cohorts: the job carries this load


def test_the_missing_priors_are_named():
    given = {"share_with_value": 0.8, "mean": 66, "spread": 7}
    assert generic_priors(make_lock(**DAILY, signals={"resting_bpm": given})) == {
        "resting_bpm": ["daily_change"],
        "steps": ["share_with_value", "mean", "spread"],
    }


@pytest.mark.parametrize(
    ("questions", "statistic", "name", "target"),
    [
        ([STEPS, RESTING], None, "steps.mean", 20),
        ([ELEVATED], None, "elevated.share_yes", 0.0005),
        ([RESTING, ELEVATED], "elevated.share_yes", "elevated.share_yes", 0.0005),
    ],
)
@pytest.mark.slow
def test_a_target_is_in_the_statistics_own_unit(tmp_path, questions, statistic, name, target):
    facts = assessed(tmp_path, {"question": questions}, target=target, statistic=statistic)
    assert facts["leading"]["statistic"] == name
    assert facts["target"]["target_bpm"] is facts["would_help"][0]["mean_bpm_rmse"] is None
    enough = {"question": questions, "expected_devices": facts["target"]["expected_devices"]}
    (error,) = (one for one in forecast(make_lock(**DAILY | enough)) if one.statistic == name)
    assert 0.9 * target < error.rmse < 1.01 * target
    assert f"For {target:g}" in page(facts)


@pytest.mark.parametrize(
    ("lever", "changes"),
    [
        ("no cohorts.age", {"cohorts": {"region": ["north", "south", "islands"]}}),
        ("one cohort", {"cohorts": ["all"]}),
        ("weight = 2", {"question": [{**DAILY["question"][0], "weight": 2}, STEPS, ELEVATED]}),
        ("device.epsilon_per_period = 6", {"device__epsilon_per_period": 6.0}),
    ],
)
@pytest.mark.slow
def test_a_lever_gives_the_error_of_the_changed_plan(lever, changes):
    lock = make_lock(**DAILY)
    (found,) = (one for one in advice.levers(lock, advice.leading(lock)) if lever in one.change)
    assert found.rmse == pytest.approx(forecast(make_lock(**DAILY | changes))[0].rmse, rel=0.02)


def test_a_total_is_not_steered_to_longer_windows():
    def windows(question):
        no_table = {"secure": KEYS, "device": {"reports_per_period": 1}}
        lock = make_lock(**DAILY | no_table | {"question": [question], "time__window": "1h"})
        return [one for one in advice.levers(lock, advice.leading(lock)) if "window" in one.change]

    assert windows({**RESTING, "signal": "heart_rate"})
    assert not windows(STEPS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": 0}, "above 0"),
        ({"target": 1, "target_bpm": 1}, "one of them"),
        ({"statistic": "steps"}, "Did you mean 'steps.mean'"),
        ({"target_bpm": 1}, "use --target"),
    ],
)
def test_mistakes_in_a_target_are_named(tmp_path, options, words):
    with pytest.raises(hushbeat.UserError, match=words):
        assessed(tmp_path, {"question": [STEPS]}, **options)


def test_hours_on_the_utc_clock_get_a_warning():
    asked = DAILY | {"question": [SLEEPING]}
    (warning,) = clock_warnings(make_plan(**asked), 0)
    assert "`hours` of asleep are hours of UTC" in warning
    assert clock_warnings(make_plan(**asked, time__clock="local"), 0) == []


def test_a_long_period_without_an_origin_has_already_begun():
    now, long = parse_time("2026-01-01"), DAILY | {"time__period": "180d"}
    (warning,) = clock_warnings(make_plan(**long), now)
    assert "began on 2025-09-09 and ends on 2026-03-08" in warning
    assert parse_time("2025-09-09") % (180 * DAY) == 0
    assert clock_warnings(make_plan(**long, time__origin="2026-01-01"), now) == []


def test_the_page_says_what_the_error_of_a_quantile_leaves_out(tmp_path):
    asked = {"question": [STEPS | {"statistics": ["quantiles"], "histogram_bins": 2}, ELEVATED]}
    assert "up to a bin's width" in page(assessed(tmp_path, asked, **QUICK))
