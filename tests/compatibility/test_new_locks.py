"""Locks that are written today open on devices of the first release, and mean the same for good."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hushbeat
from compatibility.lock_reader_v1 import fingerprint_of, read_lock
from hushbeat_privacy.derive import derive
from hushbeat_privacy.estimates import Totals
from hushbeat_privacy.plan import Plan, Time
from hushbeat_privacy.signals import HEART_RATE
from hushbeat_schemas.locks import Lock
from hushbeat_schemas.v1 import lock as lock_v1
from support.plans import EXACT, make_plan, plan_document
from support.questions import TABLES, by_name

ROOT, STORED = Path(__file__).parents[2], Path(__file__).parent / "format-1"
EXAMPLES = [
    path
    for pattern in ("examples/plans/*.toml", "examples/relay/*.toml", "deploy/*/plan.toml")
    for path in sorted(ROOT.glob(pattern))
    if tomllib.loads(path.read_text(encoding="utf-8")).get("version") == 1
]


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.slow
def test_the_frozen_reader_opens_a_new_lock_of_each_example(path):
    lock = Lock.of(derive(hushbeat.load_plan(path)))
    read = read_lock(lock.text)
    assert (read.plan.name, read.noise_scales) == (lock.plan.name, lock.noise_scales)


def test_it_opens_the_methods_that_no_example_uses():
    tables = [{"name": kind, **TABLES[kind]} for kind in ("sketch", "rappor")]
    read = read_lock(Lock.of(derive(make_plan(question=tables, release__mechanism="sqrt"))).text)
    assert [question.naming.method for question in read.questions[1:]] == ["sketch", "rappor"]


def objects_in(part):
    if isinstance(part, dict):
        yield part
    if isinstance(part, dict | list):
        for inner in list(part.values() if isinstance(part, dict) else part):
            yield from objects_in(inner)


def test_the_frozen_reader_opens_a_stored_lock_and_refuses_a_new_key_anywhere():
    text = (STORED / "plan.lock.json").read_text(encoding="utf-8")
    read_lock(text)
    document = json.loads(text)
    del document["fingerprint"]
    for part in objects_in(document):
        part["later"] = None
        with pytest.raises(ValueError, match="Extra inputs"):
            read_lock(json.dumps({"fingerprint": fingerprint_of(document), **document}))
        del part["later"]


class LaterTime(Time):
    clock: str = "utc"


class LaterPlan(Plan):
    time: LaterTime
    owner: str | None = None


def test_a_new_optional_key_at_its_default_changes_no_byte():
    later = derive(LaterPlan.model_validate(plan_document()))
    assert Lock.of(later).text == Lock.of(derive(make_plan())).text


@pytest.mark.parametrize("key", [{"owner": "a lab"}, {"time__clock": "local"}])
def test_a_new_key_that_is_set_does_not_get_format_1(key):
    assert lock_v1.write(derive(LaterPlan.model_validate(plan_document(**key)))) is None


def change_the_prior(patch):
    """In place, since many modules hold the signal."""
    for key, value in vars(replace(HEART_RATE, typical=60.0, spread=25.0)).items():
        patch.setitem(vars(HEART_RATE), key, value)


def test_another_prior_changes_no_stored_row(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "before.db")) as database:
        database.executescript((STORED / "store.sql").read_text(encoding="utf-8"))
    before = hushbeat.read_releases(tmp_path / "before.db").to_pylist()
    change_the_prior(monkeypatch)
    after = hushbeat.read_releases(shutil.copy(tmp_path / "before.db", tmp_path / "after.db"))
    assert any(row["statistic"] == "mean_bpm" and row["value"] for row in before)
    assert after.to_pylist() == before


@pytest.mark.parametrize("budget", [{}, EXACT], ids=["usual", "exact"])
def test_a_lock_derived_under_another_prior_reads_true_means(budget, monkeypatch):
    with monkeypatch.context() as patch:
        change_the_prior(patch)
        text = Lock.of(derive(make_plan(**budget))).text
    assert read_lock(text).questions[0].grid.centre_bpm == 60

    (question,), bpm = Lock(text).questions, np.array([45.0, 72.6, 180.0])
    chances = question.grid.rounding(bpm) @ question.encoding.table.probabilities
    totals = Totals(1e6 * chances @ question.encoding.feature_matrix, np.zeros(3), 1.0)
    means = by_name(question.collector.estimate(totals))["mean_bpm"]
    assert means.value == pytest.approx(bpm, abs=0.05)
