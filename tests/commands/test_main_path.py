"""init, simulate, run, export and status, as a user types them."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats
from typer.testing import CliRunner

from hushbeat import cli
from support.commands import hushbeat
from support.plans import EXACT, write_plan
from support.shared_data import shared_data
from support.statistics import FALSE_ALARM

pytestmark = pytest.mark.slow

DAY = ("--since", "2026-03-01", "--until", "2026-03-02")


def table(text, statistic):
    rows = csv.DictReader(io.StringIO(text))
    return {(r["cohort"], r["window_start"]): r for r in rows if r["statistic"] == statistic}


def test_a_million_real_days_give_accurate_means_with_honest_intervals(tmp_path):
    files = [("--readings", f) for f in sorted(shared_data("population").glob("*.csv.gz"))]
    changes = {"device__mechanism": "optimal", "heart_rate__zone_edges_bpm": [60, 100, 140]}
    write_plan(tmp_path / "plan.toml", cohorts=["all"], **changes)
    for command in (
        ("init", "--store", "s.db"),
        ("simulate", "--log", "log", "--devices", 10**6, *DAY, "--truth", "t.csv", *sum(files, ())),
        ("run", "--log", "log", "--store", "s.db"),
    ):
        hushbeat(command[0], "plan.toml", *command[1:], cwd=tmp_path)
    released = table(hushbeat("export", "s.db", "--cohort", "all", cwd=tmp_path).stdout, "mean_bpm")
    truths = table((tmp_path / "t.csv").read_text(), "mean_bpm")
    truth = np.array([float(truths[key]["value"]) for key in released])
    value, low, high = (
        np.array([float(r[c]) for r in released.values()]) for c in ("value", "low", "high")
    )
    assert len(value) == 96
    assert np.sqrt(np.mean((value - truth) ** 2)) < 0.8  # twice what is expected
    least = stats.binom.ppf(FALSE_ALARM, 96, 0.95)
    assert np.sum((low <= truth) & (truth <= high)) >= least
    assert np.sum(np.abs(value - truth) < (high - low) / 8) < least  # a quarter of the width fails


def test_a_messy_replay_topic_ends_in_exact_counts(tmp_path, kafka_log):
    write_plan(tmp_path / "plan.toml", **EXACT, time__window="2h", time__revisions=["6h", "48h"])
    where = ("plan.toml", "--log", kafka_log)
    mess = ("--late", 0.3, "--duplicates", 0.2, "--corrupt", 0.02, "--pack", 20, "--truth", "t.csv")
    assert "above 10" in hushbeat("init", "plan.toml", "--store", "s.db", cwd=tmp_path).stderr
    hushbeat("simulate", *where, "--devices", 6000, *DAY, *mess, cwd=tmp_path)
    again = hushbeat("simulate", *where, "--devices", 1, *DAY, cwd=tmp_path, status=2)
    assert "sealed" in again.stderr
    assert "--replay" in hushbeat("run", *where, "--store", "s.db", cwd=tmp_path, status=2).stderr
    run = hushbeat(
        "run", *where, "--store", "s.db", "--replay", "--metrics-file", "m", cwd=tmp_path
    )

    released = table(hushbeat("export", "s.db", cwd=tmp_path).stdout, "reports")
    truth = table((tmp_path / "t.csv").read_text(), "reports")
    assert {k: float(r["value"]) for k, r in released.items()} == {
        k: float(r["value"]) for k, r in truth.items()
    }
    assert {(row["revision"], row["final"]) for row in released.values()} == {("2", "true")}
    assert 'hushbeat_reports_total{outcome="counted"} 6000.0' in (tmp_path / "m").read_text()
    assert "6000" not in (run.stdout + run.stderr).replace(",", "")
    set_aside = json.loads(hushbeat("rejected", kafka_log, "--json").stdout)
    reasons = {"truncated", "oversized", "foreign", "future-dated", "out-of-alphabet"}
    assert {row["reason"] for row in set_aside} == reasons

    hushbeat("export", "s.db", "--view", "to-date", "--out", "day.parquet", cwd=tmp_path)
    assert pq.read_table(tmp_path / "day.parquet")["value"][-1].as_py() == 6000
    rows = json.loads(
        hushbeat("export", "s.db", "--format", "json", "--cohort", "", cwd=tmp_path).stdout
    )
    assert len(rows) == 12 * 2
    facts = json.loads(hushbeat("status", "s.db", "--json", cwd=tmp_path).stdout)
    assert (facts["newest_window_end"], facts["missing_windows"]) == ("2026-03-02T00:00:00Z", 0)
    assert (
        "overdue"
        in hushbeat("status", "s.db", "--max-overdue", "1h", cwd=tmp_path, status=1).stdout
    )


def test_plan_needs_no_lock_and_writes_nothing(tmp_path):
    plan = write_plan(tmp_path / "plan.toml", name="[bold]x[/nope] :smile:", expected_devices=5000)
    facts = json.loads(hushbeat("plan", plan, "--json").stdout)
    assert facts["rho"] == pytest.approx(0.0172, abs=1e-4)
    assert facts["mean_bpm_rmse"] > 10
    assert 1 < facts["running_total_variance"] < 96
    words = " ".join(hushbeat("plan", plan, "--target-bpm", 2).stdout.split())
    for phrase in ("[bold]x[/nope] :smile:", "drowned", "study.toml", "expected_devices = "):
        assert phrase in words
    assert list(tmp_path.iterdir()) == [plan]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hushbeat", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"apache_beam", "numpy", "scipy", "kafka", "sqlalchemy", "fastapi"}


@pytest.mark.parametrize("command", [command.__name__ for command in cli.COMMANDS])
def test_each_command_has_help(command):
    result = CliRunner().invoke(cli.app, [command, "--help"])
    assert result.exit_code == 0
    assert command in result.output
