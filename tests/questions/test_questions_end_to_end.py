"""From the fleet to the export, with the example plans and the built-in people."""

import csv
import io
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hushbeat
from hushbeat.cli import app

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "plans"
DAY = {"since": "2026-03-01", "until": "2026-03-02"}
WORKOUTS = ("none", "walking", "running", "cycling", "swimming", "strength", "yoga")
# Rows for one cohort and day, apart from `reports`.
ROWS = {
    "yes-no": {"exertion.share_yes": 1},
    "category": {f"workout.share_{workout}": 1 for workout in WORKOUTS},
    "regression": {"by_age.slope": 1, "by_age.intercept": 1},
    "salient-points": {
        "shape.curve_bpm": 96,
        **{f"shape.{side}_{what}": 8 for side in ("peak", "trough") for what in ("share", "bpm")},
    },
}


def by_key(text):
    rows = csv.DictReader(io.StringIO(text))
    return {(r["cohort"], r["window_start"], r["window_end"], r["statistic"]): r for r in rows}


def released(folder, example, log, devices, method="direct"):
    """The export's rows on the plan's questions, each beside its truth."""
    text = (EXAMPLES / f"{example}.toml").read_text(encoding="utf-8")
    # Noise for one revision is a third of the work, and a ready-made table needs no solver.
    text = text.replace('revisions = ["6h", "48h"]', "").replace('"direct"', f'"{method}"')
    text = text.replace("[device]", '[device]\nmechanism = "randomized-response"')
    if "salient-points" not in text:
        text = text.replace('window = "15m"', 'window = "6h"')
    plan, store, truth = folder / "plan.toml", folder / "store.db", folder / "truth.csv"
    plan.write_text(text, encoding="utf-8")
    hushbeat.init(plan, store)
    hushbeat.simulate(plan, devices=devices, log=log, truth=truth, seed=1, pack=1000, **DAY)
    hushbeat.run(plan, log=log, store=store, replay=True)
    export = CliRunner().invoke(app, ["export", str(store), "--format", "csv"])
    rows, truths = by_key(export.stdout), by_key(truth.read_text(encoding="utf-8"))
    assert rows.keys() == truths.keys()
    return [{**row, "truth": truths[key]["value"]} for key, row in rows.items() if "." in key[3]]


def check(rows, wanted):
    """No value is 7 deviations from the truth, which a sound run manages once in 10⁶ at most."""
    wanted = wanted | {name.partition(".")[0] + ".reports": 1 for name in wanted}
    assert Counter(row["statistic"] for row in rows) == {name: 4 * n for name, n in wanted.items()}
    shown = [row for row in rows if row["value"] and row["truth"]]
    assert {row["statistic"] for row in shown if not row["cohort"]} == set(wanted)
    value, low, high, truth = (
        np.array([float(row[column]) for row in shown])
        for column in ("value", "low", "high", "truth")
    )
    deviation = np.maximum(high - value, value - low) / 1.96
    assert (abs(value - truth) <= 7 * deviation).all()


@pytest.mark.parametrize(
    ("example", "method"),
    [
        ("yes-no", "direct"),
        ("regression", "direct"),
        ("category", "sketch"),
        ("category", "rappor"),
    ],
)
def test_each_kind_goes_the_whole_way(tmp_path, example, method):
    """The next test has the direct method for categories, and the costly salient points."""
    check(released(tmp_path, example, tmp_path / "log", 50_000, method), ROWS[example])


def test_all_four_share_one_plan_and_one_broker(tmp_path, kafka_log):
    rows = released(tmp_path, "all-questions", kafka_log, 500_000)
    check(rows, {name: count for kind in ROWS.values() for name, count in kind.items()})
    reports = {
        row["statistic"]: float(row["value"])
        for row in rows
        if not row["cohort"] and row["statistic"].endswith(".reports")
    }
    # One report a device, shared by the weights 4 (heart rate), 1, 1, 1 and 3.
    assert sorted(reports.values()) == pytest.approx([50_000] * 3 + [150_000], rel=0.05)
