"""`hushbeat demo --secure`, and the plans that it and the example start from."""

import csv
import os
import re
import signal
from threading import Event

import httpx
import pytest

import hushbeat
from hushbeat.demo.aggregators import AggregatorPair
from hushbeat.demo.plan import plan_text, secure_plan_text
from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import read_readings
from support.examples import EXAMPLE_PLANS, copy_with_keys
from support.plans import DAY_ONE
from support.processes import Command, wait_for
from support.secure import KEYS


def secure_demo(folder, *options):
    (folder / "scratch").mkdir()
    own = ["--secure", "--devices", 300, "--out", folder / "out", *options]
    return Command("demo", *own, environment={"TMPDIR": str(folder / "scratch")})


def means(path):
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["statistic"] == "mean_bpm"]
    return {row["window_start"]: row for row in rows if row["cohort"] == "all"}


@pytest.mark.slow
def test_two_processes_release_a_day_and_ctrl_c_leaves_only_the_results(tmp_path):
    with secure_demo(tmp_path, "--port", 0) as demo:
        url = demo.wait_for(lambda: re.search(r"Open (\S+)/ ", demo.output), "its URL", 240)[1]
        aggregators = set(map(int, re.findall(r"process (\d+)", demo.output)))
        assert len(aggregators) == 2 and set(demo.family()) == {demo.process.pid, *aggregators}
        assert httpx.get(f"{url}/api/v1/status", trust_env=False, timeout=60).is_success
        assert demo.stop(group=True) == 0
        assert demo.family() == []
        said = " ".join(demo.output.split())
    assert "At one aggregator: ε = 2.08" in said and "no outside review" in said
    assert not re.search("warning|error:|Traceback|SECRET", said)
    assert list((tmp_path / "scratch").iterdir()) == []
    released, truth = (means(tmp_path / "out" / name) for name in ("releases.csv", "truth.csv"))
    assert len(released) >= 4 and set(released) <= set(truth)
    # The noise has a standard deviation of 5 bpm at most, so 35 is passed once in 1e10 runs.
    errors = [
        float(row["value"]) - float(truth[key]["value"])
        for key, row in released.items()
        if row["value"]
    ]
    assert errors and max(map(abs, errors)) < 35


@pytest.mark.slow
def test_an_aggregator_ends_with_a_demo_that_is_killed(tmp_path):
    with secure_demo(tmp_path, "--no-serve") as demo:
        demo.wait_for(lambda: len(demo.family()) > 1, "the helper's start")
        os.kill(demo.process.pid, signal.SIGKILL)
        wait_for(lambda: not demo.family(), "the helper's end")


@pytest.mark.slow
def test_an_aggregator_that_fails_is_quoted(tmp_path):
    plan = tmp_path / "plan.toml"
    plan.write_text(secure_plan_text(300, None, KEYS))
    with pytest.raises(UserError, match=r"helper ended early.* not the helper's in this plan"):
        AggregatorPair(tmp_path, print).run(
            plan, log=tmp_path / "log", store=tmp_path / "db", since=DAY_ONE, stop=Event()
        )


def test_ten_thousand_devices_report_a_mean_in_each_hour(tmp_path):
    (tmp_path / "plan.toml").write_text(secure_plan_text(10_000, None, KEYS))
    plan = hushbeat.load_plan(tmp_path / "plan.toml")
    assert (len(plan.cohorts), plan.heart_rate.wanted) == (1, {"mean_bpm"})
    assert (plan.time.window, plan.device.reports_per_period) == (3600, 24)


def test_readings_without_heart_rates_are_refused(tmp_path):
    (tmp_path / "days.csv").write_text("date,steps\n2026-03-01,9000\n2026-03-02,7000\n")
    readings = read_readings([tmp_path / "days.csv"])
    with pytest.raises(UserError, match="these readings have none"):
        plan_text(1000, readings)
    with pytest.raises(UserError, match="these readings have none"):
        secure_plan_text(1000, readings, KEYS)


def test_the_secure_example_loads_only_with_keys_of_ones_own(tmp_path):
    (example,) = (path for path in EXAMPLE_PLANS if path.stem == "secure")
    with pytest.raises(UserError, match="hushbeat keygen"):
        hushbeat.load_plan(example)
    assert dict(hushbeat.load_plan(copy_with_keys(example, tmp_path, KEYS)).secure) == KEYS
