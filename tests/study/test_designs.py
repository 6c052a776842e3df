"""The search for a study's design: what it prints keeps the budgets, on real devices too."""

import json
import math
import tomllib

import pytest

import hushbeat
from hushbeat import UserError
from hushbeat.study.plan_text import plan_text
from hushbeat.study.report import report
from hushbeat_core.times import DAY
from hushbeat_privacy.accounting import epsilon_of_rho
from hushbeat_privacy.caps import affordable_periods, device_periods
from hushbeat_privacy.derive import derive
from hushbeat_privacy.forecast import forecast
from hushbeat_privacy.spend import Spend
from hushbeat_privacy.study.brief import Calendar
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.plans import parse_plan
from support import commands
from support.devices import drain, start_of
from support.plans import DAILY, DAY_ONE, ELEVATED, RESTING, STEPS, make_plan, write_plan
from support.secure import KEYS

DRAFT = {
    "version": 2,
    "expected_devices": 2000,
    "heart_rate": None,
    "time__window": "1d",
    "time__origin": "2026-03-01",
    "question": [{**RESTING, "range": [50, 100]}],
}


def design(folder, duration="180d", changes=(), **options):
    draft = write_plan(folder / "draft.toml", **{**DRAFT, **dict(changes)})
    return hushbeat.design_study(draft, duration, **{"lifetime_epsilon": 8, **options})


def locked(text):
    return Lock.of(derive(parse_plan(text.encode(), "printed")))


def best(study, model):
    return next(one for one in study["designs"] if one["trust_model"] == model)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return design(tmp_path_factory.mktemp("study"), difference=2)


@pytest.mark.slow
def test_designs_of_both_models_are_ranked_by_the_error_over_a_step(study):
    errors = [one["rmse"] for one in study["designs"]]
    assert errors == sorted(errors) and study["every"] == "30d"
    assert study["plan"] == study["designs"][0]["plan"] == best(study, "secure")["plan"]
    local = best(study, "local")
    assert local["window"] == "30d"
    assert local["rmse"] == pytest.approx(forecast(locked(local["plan"]))[0].rmse)


@pytest.mark.parametrize(
    ("days", "options"),
    [(67, {"lifetime_epsilon": 1, "lifetime_release_epsilon": 3}), (7, {})],
)
@pytest.mark.slow
def test_every_design_lasts_the_study_and_stops_at_the_budgets(tmp_path, days, options):
    study = design(tmp_path, f"{days}d", **options)
    local, release = study["lifetime_epsilon"], study["lifetime_release_epsilon"]
    for one in study["designs"]:
        lock = locked(one["plan"])
        periods = math.ceil(days * DAY / lock.plan.time.period)
        assert affordable_periods(lock, Spend()) == periods
        assert epsilon_of_rho(periods * lock.rho, 1e-8) <= release
        if lock.plan.secure:
            assert epsilon_of_rho(4 * periods * lock.rho, 1e-8) <= local
        else:
            assert device_periods(lock, Spend()) == periods
            assert 0.99 * local < periods * lock.plan.device.epsilon_per_period <= local


@pytest.mark.parametrize("day", [0, 45, 89, 100, 179])
@pytest.mark.slow
def test_a_device_that_enrols_on_any_day_reports_within_the_budget(study, tmp_path, day):
    lock = locked(best(study, "local")["plan"])
    time, joined = lock.plan.time, DAY_ONE + day * DAY
    device = hushbeat.Device(lock, "a", tmp_path / "ledger", since=joined)
    device.reports(joined)
    assert device.epsilon_spent == lock.plan.device.epsilon_per_period
    sent = drain(device, range(DAY_ONE + 30 * DAY, DAY_ONE + 420 * DAY, 30 * DAY)[day // 30 :])
    starts = [time.window_start(start_of(one, 1)) for one in sent]
    assert all(start + time.window > joined for start in starts)
    whole_periods = (DAY_ONE + 180 * DAY - joined) // time.period
    assert sum(start < DAY_ONE + 180 * DAY for start in starts) >= whole_periods
    assert device.epsilon_spent <= 8


@pytest.mark.slow
def test_slow_enrolment_costs_the_first_step_and_power(tmp_path):
    now, slow = (best(design(tmp_path, "4d", enrolment=days), "secure") for days in ("0d", "3d"))
    assert slow["rmse"] == now["rmse"]
    assert slow["rmse_first_step"] == pytest.approx(3 * now["rmse"], rel=0.05)
    assert slow["detectable_difference"] > 1.1 * now["detectable_difference"]


@pytest.mark.slow
def test_without_noise_the_power_is_the_textbooks(tmp_path):
    changes = {"signals": {"resting_bpm": {"mean": 75, "spread": 7, "share_with_value": 0.99}}}
    budgets = {"lifetime_epsilon": 10_000, "lifetime_release_epsilon": 1000}
    for power, factor in ((0.8, 2.802), (0.95, 3.605)):
        study = design(tmp_path, "2d", changes, power=power, **budgets)
        expected = factor * 7 * math.sqrt(2 / 990)
        assert best(study, "secure")["detectable_difference"] == pytest.approx(expected, rel=0.07)
    assert "promises next to nothing" in study["warnings"][0]


@pytest.mark.slow
def test_the_size_needed_detects_the_difference(tmp_path):
    needed = best(design(tmp_path, "2d", difference=2), "local")["devices_needed"]
    again = best(design(tmp_path, "2d", {"expected_devices": needed}), "local")
    assert 1.85 < again["detectable_difference"] <= 2.02


def test_a_plan_with_no_sd_pays_for_the_safe_bound(tmp_path):
    changes = {"question": [], "heart_rate": {"range_bpm": [40, 200]}, "expected_devices": 20_000}
    study = design(tmp_path, "2d", changes, lifetime_release_epsilon=8)
    assert any("widest spread" in note for note in study["notes"])
    assert study["designs"][0]["detectable_difference"] > 1.96 * 65 * math.sqrt(2 / 6500)


@pytest.mark.parametrize("question", [ELEVATED, {**STEPS, "reduce": "sum"}])
@pytest.mark.slow
def test_a_threshold_or_a_total_keeps_its_day(tmp_path, question):
    study = design(tmp_path, "14d", {"question": [question], "expected_devices": 100_000})
    for one in study["designs"]:
        assert locked(one["plan"]).span_seconds(0) == DAY
        assert one["detectable_difference"] > 0
    assert best(study, "local")["period"] != "1d"


def test_a_plan_keeps_its_keys_its_mechanism_and_its_caps(tmp_path):
    draft = {**DRAFT, "secure": KEYS, "device__lifetime_epsilon": 6, "release__lifetime_epsilon": 2}
    study = hushbeat.design_study(write_plan(tmp_path / "p.toml", **draft), "2d", trust="secure")
    assert (study["lifetime_epsilon"], study["lifetime_release_epsilon"]) == (6, 2)
    printed = tomllib.loads(study["plan"])
    assert (printed["secure"], printed["device"]["mechanism"]) == (KEYS, "randomized-response")


@pytest.mark.slow
def test_notes_tell_what_changes_for_a_plan_of_version_1(study, tmp_path):
    old = hushbeat.design_study(write_plan(tmp_path / "p.toml"), "2d", trust="local")
    assert json.loads(locked(old["plan"]).text)["format"] == 2
    notes = " ".join(old["notes"])
    assert "locks of format 2" in notes and "their mean over 1 day" in notes
    assert "format 2" not in " ".join(study["notes"])


@pytest.mark.parametrize(("origin", "passed"), [("2020-01-01", True), ("2100-01-01", False)])
def test_an_origin_that_has_passed_is_pointed_out(tmp_path, origin, passed):
    notes = design(tmp_path, "2d", {"time__origin": origin})["notes"]
    assert any("has passed" in note for note in notes) == passed


@pytest.mark.slow
def test_arms_are_the_dimension_arm_and_one_cohort_has_none(tmp_path):
    cohorts = {"site": ["x", "y"], "arm": {"drug": 2, "placebo": 1}}
    assert design(tmp_path, "2d", {"cohorts": cohorts})["arms"] == ["*/drug", "*/placebo"]
    alone = design(tmp_path, "2d", {"cohorts": ["all"]}, difference=1)
    assert alone["designs"][0]["detectable_difference"] is None
    assert "list two arms" in report(alone)


@pytest.mark.parametrize(("days", "step"), [(180, 30), (182, 26), (365, 30), (28, 7), (5, 1)])
def test_the_usual_step(days, step):
    assert Calendar.of(days * DAY, None, 0, None).step == step * DAY


def test_plan_text_says_all_of_a_plan():
    plan = make_plan(
        **{**DAILY, "cohorts": {"region": {'n"o # r': 0.5, "[secure]": 2}, "age": ["é\\", "b"]}},
        catch_all={"age": "b"},
        flags={"least_change": {"resting.mean": 2}},
        signals={"mood": {"unit": "points", "daily": False}},
        time__origin="2026-03-01T06:00",
        time__clock="local",
        secure=KEYS,
    )
    assert parse_plan(plan_text(plan).encode(), "printed").model_dump() == plan.model_dump()


@pytest.mark.parametrize(
    ("duration", "options", "cause"),
    [
        ("6 months", {}, "--duration takes .* like 180d"),
        ("180", {}, "--duration takes .* like 180d"),
        ("36h", {}, "whole days"),
        ("99999d", {}, "whole days"),
        ("30d", {"every": "60d"}, "--every"),
        ("30d", {"enrolment": "60d"}, "--enrolment"),
        ("30d", {"lifetime_epsilon": math.nan}, "--lifetime-epsilon"),
        ("30d", {"power": 80}, "--power"),
        ("30d", {"difference": 0}, "--difference"),
        ("30d", {"trust": "both"}, "local or secure"),
        ("30d", {"cohort": "a"}, "Give both"),
        ("30d", {"cohort": "a", "against": ""}, "share people"),
        ("30d", {"statistic": "resting.men"}, "resting.mean"),
        ("900d", {"lifetime_epsilon": 0.001, "trust": "local"}, "No design fits"),
    ],
)
def test_mistakes(tmp_path, duration, options, cause):
    with pytest.raises(UserError, match=cause):
        design(tmp_path, duration, **options)


@pytest.mark.slow
def test_what_the_command_prints_locks_as_it_is(tmp_path, caplog):
    draft = write_plan(tmp_path / "draft.toml", expected_devices=2000, name='a "b" # \u2028 c')
    arguments = ("plan", draft, "--duration", "4d", "--lifetime-epsilon", 8)
    printed = commands.hushbeat(*arguments).stdout
    assert " secure " in printed and " local " in printed and "REPLACE-WITH" in printed
    (tmp_path / "best.toml").write_text(printed, "utf-8")
    lock = hushbeat.init(tmp_path / "best.toml", tmp_path / "store.db")
    assert lock.plan.time.origin and "stand-in" in caplog.text
    assert "--duration" in commands.hushbeat("plan", draft, "--power", 0.9, status=2).stderr


@pytest.mark.slow
def test_notes_tell_of_guessed_arms_and_of_what_a_secure_rehearsal_needs(study, tmp_path):
    sites = {"cohorts": {"site": ["leeds", "york"], "group": ["drug", "placebo"]}}
    guessed = " ".join(design(tmp_path, "1d", sites, trust="local")["notes"])
    named = " ".join(design(tmp_path, "1d", sites, cohort="*/drug", against="*/placebo")["notes"])
    usual = " ".join(study["notes"])
    assert "taken to be leeds/* and york/*" in guessed and "taken to be" not in named + usual
    assert "rehearse" in usual and "rehearse" not in guessed
