"""Signals, dimensions and clocks in a plan, and the messages for mistakes in them."""

import json
import re

import pytest

from hushbeat_core.errors import UserError
from hushbeat_core.times import parse_time
from hushbeat_privacy.derive import derive
from hushbeat_schemas.files import load_lock, load_plan, save_lock
from hushbeat_schemas.locks import Lock
from support.plans import DAILY, ELEVATED, RESTING, STEPS, make_lock, make_plan, write_plan

CATEGORY = {"name": "q", "kind": "category", "signal": "steps"}
LINE = {"name": "q", "kind": "regression", "signal": "resting_bpm", "range": [40, 100]}


def daily(**changes):
    return make_plan(**{**DAILY, **changes})


def asking(table, **keys):
    return {"question": [{**table, **keys}]}


def test_a_plan_that_needs_nothing_new_is_locked_for_devices_in_the_field(tmp_path):
    asked = {"question": [{"name": "q", "kind": "yes-no", "above_bpm": 100}]}
    path = write_plan(tmp_path / "plan.toml", version=2, time__origin="1970-01-01", **asked)
    save_lock(path, make_lock(**asked))
    assert load_plan(path) == load_lock(path).plan
    assert json.loads(make_lock(version=2, **asked).text)["format"] == 1
    assert json.loads(make_lock(version=2, time__clock="local").text)["format"] == 2


def test_cells_keep_their_numbers_when_a_tool_sorts_the_keys_of_a_lock():
    lock = make_lock(**DAILY)
    again = Lock(json.dumps(json.loads(lock.text), sort_keys=True))
    assert again.plan.cohorts[:3] == ("north/young", "north/old", "south/young")
    assert again.plan == daily()


def test_cells_roll_up_by_any_of_their_dimensions():
    cells = daily(cohorts={**DAILY["cohorts"], "sex": ["f", "m"]}).cells
    names, group_of_cell = cells.grouped_by(["sex", "region"])
    assert names[:3] == ["north/*/f", "north/*/m", "south/*/f"]
    for number, name in enumerate(names):
        assert (group_of_cell == number).nonzero()[0].tolist() == cells.members(name).tolist()
    assert [cells.names[place] for place in cells.members("islands/*/m")] == [
        "islands/young/m",
        "islands/old/m",
    ]
    assert cells.shares[cells.members("islands/*/*")].sum() == pytest.approx(0.01)
    assert len(cells.roll_ups) == 4 * 3 * 3 - 12 - 1


def test_a_catch_all_takes_the_values_that_the_plan_lacks():
    cells = daily(catch_all={"region": "islands"}).cells
    for cohort in ({"region": "west", "age": "old"}, {"age": "old"}, "west/old", "islands/old"):
        assert cells.names[cells.place_of(cohort)] == "islands/old"
    with pytest.raises(UserError, match=r"no age 'olde'.*Did you mean 'old'"):
        cells.place_of("north/olde")
    with pytest.raises(UserError, match="no dimension 'regoin'"):
        cells.place_of({"regoin": "north", "age": "old"})
    with pytest.raises(UserError, match="no cohort 'west/"):
        cells.members("west/*")


@pytest.mark.parametrize(
    ("cohort", "message"),
    [
        ("north", "Give a wearer's region and age, as in 'north/old'."),
        ({"region": "north"}, "The cohort has no age. Give one of 'young', 'old'."),
        ({"region": "north", "age": 70}, "no catch-all for it. Give one of 'young', 'old'."),
    ],
)
def test_a_wearer_is_pointed_to_no_roll_up_and_no_far_fetched_cell(cohort, message):
    with pytest.raises(UserError, match=re.escape(message)):
        daily().cells.place_of(cohort)


@pytest.mark.parametrize("origin", ["2026-01-05", "2026-01-05T00:00:00Z", "2026-01-05 00:00"])
@pytest.mark.parametrize("quote", ['"', ""])
def test_an_origin_is_read_with_or_without_quotes(tmp_path, origin, quote):
    path = write_plan(tmp_path / "plan.toml", version=2, time__origin="X", time__period="7d")
    seconds = ":00" if not quote and " " in origin else ""
    path.write_text(path.read_text().replace('"X"', f"{quote}{origin}{seconds}{quote}"))
    time = load_plan(path).time
    assert time.period_start(parse_time("2026-03-01")) == parse_time("2026-02-23")


def test_a_local_window_waits_for_the_last_zone_and_opens_with_the_first():
    everywhere = daily(time__clock="local", time__grace="1h").time
    europe = daily(time__clock="local", time__grace="1h", time__utc_offsets=[2, 3]).time
    assert (everywhere.delays, everywhere.lead) == ((13 * 3600,), 14 * 3600 + 300)
    assert (europe.delays, europe.lead) == ((-3600,), 3 * 3600 + 300)


def test_a_declared_signal_can_be_asked_about():
    signals = {"skin": {"unit": "°C", "limits": [-5, 5]}}
    table = asking(
        RESTING, signal="skin", range=[-2, 2], statistics=["histogram"], histogram_bins=4
    )
    lock = make_lock(**{**DAILY, **table}, signals=signals)
    mean, _, first, *_ = lock.questions[0].collector.statistics
    assert (mean.name, mean.unit, first.name) == ("resting.mean", "°C", "resting.share_bin_-2_-1")


def test_a_least_change_is_read_with_or_without_quotes():
    spellings = ({"resting": {"mean": 2}}, {"resting.mean": 2})
    plans = [daily(flags={"least_change": table}) for table in spellings]
    assert plans[0].least_change == plans[1].least_change == {"resting.mean": 2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 1}, "Set `version = 2`"),
        ({"question": []}, "asks nothing"),
        (asking(RESTING, signal="resting"), "no signal 'resting'. Did you mean 'resting_bpm'"),
        (asking(RESTING, signal="skin_temp"), "no signal 'skin_temp'. There are heart_rate, "),
        ({"signals": {"steps": {"spred": 1}}}, "Did you mean `signals.steps.spread`"),
        ({"time__window": "7d"}, "as long as `window`"),
        (asking(RESTING, range=[100, 40]), "`range` must rise"),
        (asking(RESTING, reduce="max"), '"greatest"'),
        (asking(RESTING, hours=[0, 6]), "one value a day, so it takes no `hours`"),
        (asking(STEPS, hours=[6, 6]), "`hours` holds no time"),
        (asking(STEPS, statistics=["variance"]), "'sd'"),
        (asking(STEPS, rnage=[0, 1]), "Did you mean `question.range`"),
        (asking(ELEVATED, baseline="36h"), "whole days"),
        (asking(ELEVATED, above=None), "needs `above` or `below`"),
        (asking(ELEVATED, above_bpm=5), "Write `above` or `below`"),
        (asking(ELEVATED, below=5), "no value can meet"),
        (asking(ELEVATED, baseline=None, for_at_least="5m"), "one value a day"),
        (asking(CATEGORY, candidates=["few", "many"]), "add `edges`"),
        (asking(CATEGORY, edges=[2, 1]), "`edges` must rise"),
        (asking(CATEGORY, edges=[1], candidates=["few"]), "make 2 bands"),
        (asking(CATEGORY, edges=[1], attribute="age"), "an `attribute` or a `signal`"),
        (asking(LINE, against="steps"), "`against_range` must rise"),
        (asking(LINE, range=None, attribute="age", attribute_range=[0, 9]), "needs a `range`"),
        (asking({"name": "q", "kind": "salient-points"}), "needs a `range_bpm`"),
        ({"time__window": "1h"}, 'a window is shorter. Set `span = "period"`'),
        ({"time__window": "1h", **asking(STEPS, baseline="7d")}, "baseline of daily totals"),
        ({"time__origin": "5 January"}, "write a date"),
        ({"time__origin": "2026-01-05T00:00:00+01:00"}, "no offset from UTC"),
        ({"time__utc_offsets": [0, 1]}, 'needs `clock = "local"`'),
        ({"time__clock": "local", "time__utc_offsets": [2, -8]}, "west to east"),
        ({"signals": {"skin": {}}}, "`signals.skin.unit` is missing"),
        ({"signals": {"steps": {"unit": "km"}}}, "`steps` is built in"),
        ({"signals": {"steps": {"mean": 5}}}, "go together"),
        ({"cohorts": {"a": ["x", "x"]}}, "'x' is listed twice"),
        ({"cohorts": {"a": ["*"]}}, "names a roll-up"),
        ({"cohorts": {"a": ["n/a"], "b": ["x"]}}, "'n/a' of a cannot hold it"),
        ({"cohorts": {"a": {"x": 0}}}, "`cohorts.a.x` cannot be 0"),
        ({"cohorts": {"a": [18, 40]}}, "in quotes"),
        ({"cohorts": {"a": "north"}}, "a list of values, or a table"),
        ({"cohorts": {"a": [" "]}}, "`cohorts.a`: a name has 1 to 100"),
        ({"cohorts": {"a b": ["x"]}}, "`cohorts` cannot have the key 'a b'"),
        ({"cohorts": {n: list(map(str, range(9000))) for n in "abcde"}}, "over the 10,000"),
        ({"catch_all": {"region": "other"}}, "not in `cohorts.region`"),
        ({"cohorts": ["a"], "catch_all": {"a": "b"}}, "`catch_all` needs dimensions"),
        ({"flags": {"least_change": {"resting": 1}}}, "Did you mean 'resting.sd'"),
        (
            {
                "heart_rate": {"range_bpm": [40, 200]},
                "question": [{"name": "day", "kind": "salient-points"}],
                "flags": {"least_change": {"day.peak_share": 0.1}},
            },
            "a curve, which cannot be flagged",
        ),
        ({"device__mechanism": "one-bit"}, "cannot give the question 'resting' its `sd`"),
    ],
)
def test_a_mistake_is_explained(tmp_path, changes, message):
    asked = [
        {key: value for key, value in table.items() if value is not None}
        for table in changes.get("question", DAILY["question"])
    ]
    path = write_plan(tmp_path / "plan.toml", **{**DAILY, **changes, "question": asked})
    with pytest.raises(UserError, match=re.escape(message)):
        derive(load_plan(path))
