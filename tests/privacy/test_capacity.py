import numpy as np
import pytest

import hushbeat
from hushbeat_privacy.capacity import Load
from support.plans import make_lock, write_plan

BINS = {"heart_rate__statistics": ["mean_bpm", "histogram"], "heart_rate__histogram_bins": 32}
FAST = {"name": "fast", "kind": "yes-no", "above_bpm": 120}


def cohorts(count):
    return [f"c{number}" for number in range(count)]


@pytest.mark.parametrize("mechanism", ["tree", "binary-tree", "sqrt", "independent"])
def test_the_draws_are_those_of_a_periods_nodes(mechanism):
    lock = make_lock(release__mechanism=mechanism, time__revisions=["1h"], question=[FAST])
    drawn = 0
    for number, (question, spans) in enumerate(zip(lock.questions, (96, 1), strict=True)):
        leaves = np.zeros((spans, 2 * question.aggregator.width), np.int64)
        drawn += sum(sums.size for *_, sums in lock.strategy_of(number).nodes(leaves, 0))
    assert Load.of(lock).draws_per_second == pytest.approx(2 * drawn / 86_400)
    assert Load.of(lock).warnings() == []


@pytest.mark.slow
def test_plan_and_init_warn_when_the_job_cannot_keep_up(tmp_path, caplog):
    time = {"window": "2s", "period": "1m", "revisions": [f"{n}h" for n in range(1, 9)]}
    plan = write_plan(
        tmp_path / "plan.toml", cohorts=cohorts(1000), time=time, question=[FAST], **BINS
    )
    hushbeat.init(plan, tmp_path / "store.db")
    assert "The job cannot keep up" in caplog.text
    assert hushbeat.assess_plan(plan, statistic="fast.share_yes")["warnings"] == caplog.messages


@pytest.mark.slow
def test_many_cohorts_times_windows_get_a_warning_about_memory():
    (warning,) = Load.of(make_lock(cohorts=cohorts(690), time__window="1m", **BINS)).warnings()[-1:]
    assert "GB of memory" in warning


def test_wide_questions_in_many_cells_get_a_warning_about_the_wait():
    sketch = {"kind": "category", "attribute": "a", "candidates": cohorts(200)}
    lock = make_lock(
        version=2,
        cohorts={"town": cohorts(100), "age": cohorts(100)},
        time__window="1d",
        question=[{**sketch, "name": name, "method": "sketch"} for name in "qrst"],
    )
    load = Load.of(lock)
    assert load.draws_at_once == 10_000 * sum(one.aggregator.width for one in lock.questions)
    assert "minutes after its deadline" in load.warnings()[0]
