"""Plans of version 2, from `simulate` to exports."""

import csv
import subprocess
import sys
from datetime import date, timedelta

import pytest

import hushbeat
from hushbeat.demo.plan import plan_text
from hushbeat_core.times import format_time
from hushbeat_device_sim.damage import KINDS
from hushbeat_transport.address import open_log
from support.plans import DAILY, EXACT, write_plan

LOCAL = {**DAILY, "time__clock": "local", "time__origin": "2026-03-06"}
# By cell, what its one person has on every day: the resting rate and the steps.
PEOPLE = {
    "north/young": (58, 12_000),
    "north/old": (64, 6_000),
    "south/young": (70, 9_000),
    "south/old": (76, 3_000),
    "islands/young": (52, 15_000),
    "islands/old": (82, 0),
}
# New York's clocks go forward on 8 March, the day of the fever.
WORLD = """
version = 1
[time_zones]
"Pacific/Kiritimati" = 1
"Asia/Kolkata" = 1
"America/New_York" = 1
"Pacific/Pago_Pago" = 1
[[events]]
name = "fever"
cohorts = ["south/*"]
since = "2026-03-08"
until = "2026-03-09"
bpm = 6
"""


def write_days(path):
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["person", "date", "region", "age", "resting_bpm", "steps"])
        for number, (cell, values) in enumerate(PEOPLE.items()):
            days = (date(2024, 5, 1) + timedelta(day) for day in range(40))
            table.writerows([f"p{number}", day, *cell.split("/"), *values] for day in days)
    return path


def test_a_daily_table_goes_through_kafka_to_the_truth_in_every_zone(tmp_path, kafka_log):
    # Cells of equal size, so that none is small enough to be suppressed.
    cohorts = {"region": ["north", "south", "islands"], "age": ["young", "old"]}
    plan = write_plan(tmp_path / "plan.toml", **LOCAL | EXACT | {"cohorts": cohorts})
    store, truth_file, scenario = (tmp_path / name for name in ("db", "truth.csv", "world.toml"))
    scenario.write_text(WORLD)
    hushbeat.init(plan, store)
    people = {"readings": write_days(tmp_path / "days.csv"), "scenario": scenario}
    network = {"duplicates": 0.1, "corrupt": 0.004, "pack": 100}
    span = {"since": "2026-03-07", "until": "2026-03-09"}
    sent = hushbeat.simulate(
        plan, log=kafka_log, devices=30_000, truth=truth_file, **people, **network, **span
    )
    hushbeat.run(plan, log=kafka_log, store=store, replay=True)

    with truth_file.open() as file:
        truth = {
            (row["cohort"], row["window_start"][:10], row["statistic"]): float(row["value"])
            for row in csv.DictReader(file)
        }
    assert sent == 60_000
    for cell, (resting, steps) in PEOPLE.items():
        fever = cell.startswith("south")
        assert truth[cell, "2026-03-07", "resting.mean"] == resting
        assert truth[cell, "2026-03-08", "resting.mean"] == resting + 6 * fever
        assert truth[cell, "2026-03-08", "steps.mean"] == pytest.approx(steps)
        shares = [truth[cell, day, "elevated.share_yes"] for day in ("2026-03-07", "2026-03-08")]
        assert shares == [0, fever]
    released = {
        (
            row["cohort"],
            format_time(int(row["window_start"].timestamp()))[:10],
            row["statistic"],
        ): row
        for by in (None, "region", "age")
        for row in hushbeat.read_releases(store, by=by).to_pylist()
    }
    assert released.keys() == truth.keys()
    assert {"north/*", "*/old", ""} < {group for group, _, _ in released}
    for key, row in released.items():
        # Only a third of the devices answer each question. Twice the interval's width is nearly
        # eight standard errors, for a false alarm below 1e-9 in all.
        slack = 0 if key[2].endswith("reports") else 2 * (row["high"] - row["low"]) + 1e-3
        assert row["value"] == pytest.approx(truth[key], abs=slack), key
    fleet = released["", "2026-03-08", "resting.mean"]
    assert abs(fleet["value"] - truth["", "2026-03-07", "resting.mean"]) > 2 * (
        fleet["high"] - fleet["low"]
    )
    assert {one.reason for one in open_log(kafka_log).rejections()} == set(KINDS)


def simulate(folder, since, until, scenario="version = 1", **changes):
    plan = write_plan(folder / "plan.toml", **{**LOCAL, **changes})
    (folder / "story.toml").write_text(scenario)
    hushbeat.init(plan, folder / "db")
    story = {"scenario": folder / "story.toml", "devices": 100}
    return hushbeat.simulate(plan, log=folder / "log", since=since, until=until, **story)


def test_a_span_that_begins_before_the_origin_starts_there_with_a_note(tmp_path, caplog):
    assert simulate(tmp_path, "2026-03-01", "2026-03-08") == 200
    assert "starts at the plan's origin, 2026-03-06" in caplog.text


def test_a_span_that_ends_by_the_origin_is_refused(tmp_path):
    with pytest.raises(hushbeat.UserError, match=r"`time\.origin` is 2026-03-06"):
        simulate(tmp_path, "2026-03-01", "2026-03-06")
    assert not (tmp_path / "log").exists()


def test_a_zone_that_leaves_the_plans_offsets_in_summer_is_refused_before_any_report(tmp_path):
    berlin = 'version = 1\ntime_zones = { "Europe/Berlin" = 1 }'
    with pytest.raises(hushbeat.UserError, match=r"UTC\+2, outside .* \[0, 1\]"):
        simulate(tmp_path, "2026-03-06", "2026-05-01", berlin, time__utc_offsets=[0, 1])
    assert not (tmp_path / "log").exists()


def test_the_demo_points_a_daily_table_to_simulate(tmp_path):
    with pytest.raises(hushbeat.UserError, match="hushbeat simulate"):
        plan_text(1000, hushbeat.read_readings(write_days(tmp_path / "days.csv")))


@pytest.mark.slow
def test_a_slope_in_bpm_per_step_keeps_its_digits(tmp_path):
    """The rate falls by 1.2 bpm in 10,000 steps. A miss by four margins has a chance of 1e-14."""
    asked = {"name": "fit", "kind": "regression", "signal": "resting_bpm", "range": [60, 70]}
    asked |= {"against": "steps", "against_range": [0, 20_000]}
    plan = write_plan(tmp_path / "plan.toml", **{**LOCAL, **EXACT, "question": [asked]})
    store, log, truth, days = (tmp_path / name for name in ("db", "log", "truth.csv", "days.csv"))
    people = [f"p{k},2024-05-01,{66 - 0.12 * k:.2f},{1000 * k}" for k in range(20)]
    days.write_text("\n".join(["person,date,resting_bpm,steps", *people]))
    hushbeat.init(plan, store)
    span = {"since": "2026-03-07", "until": "2026-03-08"}
    hushbeat.simulate(plan, log=log, devices=20_000, readings=days, truth=truth, **span)
    hushbeat.run(plan, log=log, store=store)
    (row,) = hushbeat.read_releases(store, cohort="", statistic="fit.slope").to_pylist()
    assert "fit.slope,-0.00012\n" in truth.read_text()
    assert row["low"] < row["value"] < row["high"]
    assert row["value"] == pytest.approx(-0.00012, abs=2 * (row["high"] - row["low"]))


def test_an_event_that_the_simulation_never_reaches_gets_a_warning(tmp_path, caplog):
    event = "[[events]]\nname = '{}'\nsince = '{}'\nuntil = '21d'\nbpm = 8\n"
    story = event.format("early", "1h") + event.format("late", "14d")
    simulate(tmp_path, "2026-03-07", "2026-03-08", story)
    assert "The event late begins at 2026-03-21" in caplog.text
    assert "The event early" not in caplog.text


def test_a_declared_signal_is_simulated_as_the_planner_expects(tmp_path):
    asked = {"name": "q", "kind": "number", "signal": "own", "range": [-9, 9]}
    questions = [
        asked | {"statistics": ["share_with_value"]},
        asked | {"name": "change", "baseline": "28d", "statistics": ["sd"]},
    ]
    signals = {"own": {"unit": "x", "daily": True, "mean": 0, "spread": 3}}
    changes = {"question": questions, "signals": signals, "expected_share_worn": 0.6}
    plan = write_plan(tmp_path / "plan.toml", **LOCAL | changes)
    lock = hushbeat.init(plan, tmp_path / "db")
    day = {"since": "2026-03-07", "until": "2026-03-08", "truth": tmp_path / "truth.csv"}
    hushbeat.simulate(plan, log=tmp_path / "log", devices=5000, seed=1, **day)
    with day["truth"].open() as file:
        fleet = {
            row["statistic"]: row["value"] for row in csv.DictReader(file) if not row["cohort"]
        }
    level, change = (question.grid.signal for question in lock.questions)
    assert float(fleet["q.share_with_value"]) == pytest.approx(level.share_with_value, abs=0.04)
    assert float(fleet["change.sd"]) == pytest.approx(change.spread, rel=0.1)


@pytest.mark.slow
def test_a_run_from_python_prints_nothing(tmp_path):
    simulate(tmp_path, "2026-03-07", "2026-03-08")
    program = "import hushbeat; hushbeat.run('plan.toml', log='log', store='db')"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
