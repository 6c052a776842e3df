"""One series across plans: what is a chain, and how rows and flags cross a hand-over."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from hushbeat import UserError, read_flags, read_releases, status
from hushbeat.cli import app
from hushbeat_core.times import format_time
from hushbeat_releases.chain import Chain
from hushbeat_releases.continuity import same_group
from hushbeat_releases.flags import search_chain
from hushbeat_releases.rows import Query, read_rows
from hushbeat_releases.series import read_series
from hushbeat_releases.store import Store
from hushbeat_releases.succession import create_successor
from support.chains import AT, DAY, GROWN, HOUR, NEW, OLD, across, make_chain, steady
from support.plans import DAILY, DAY_ONE, RESTING, make_lock
from support.secure import KEYS

FEVER = format_time(AT), format_time(AT + DAY)
CHANGES = {
    "window": ({"time__window": "6h"}, "windows change from 3h to 6h"),
    "budget": ({"device__epsilon_per_period": 3.0}, "the privacy budget changes"),
    "trust": ({"secure": KEYS, "device": {"reports_per_period": 1}}, "secure aggregation begins"),
}


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The new plan adds a cohort and a question."""
    return across(tmp_path_factory.mktemp("grown"), GROWN)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows(stores, view="window", **options):
    """By their end. Of the fleet's mean, unless told otherwise."""
    table = read_releases(stores, view, **{"cohort": "", "statistic": "mean_bpm", **options})
    return {int(row["window_end"].timestamp()): row for row in table.to_pylist()}


def flags(stores, **options):
    found = read_flags(stores, **options)["flags"]
    return {(one["cohort"], one["start"], one["end"], one["change"] > 0) for one in found}


def test_each_store_keeps_its_own_rows_in_any_order(grown):
    apart = [row for store in grown for row in read_releases(store).to_pylist()]
    assert read_releases(grown[::-1]).to_pylist() == apart
    assert min(rows(grown, cohort="c")) == AT + 3 * HOUR
    assert min(rows(grown, statistic="resting.mean")) == AT + DAY
    with pytest.raises(UserError, match=r"Did you mean 'resting.mean'"):
        rows(grown, statistic="resting.men")


def test_a_trailing_view_crosses_and_weighs_both_sides_by_time(grown):
    """The added question halves the reports on heart rate, which must not halve their weight."""
    found = rows(grown, "trailing:1d", cohort="b")
    assert list(found) == list(range(DAY_ONE + DAY, AT + 3 * DAY + 1, 3 * HOUR))
    for hours in range(0, 25, 3):
        assert found[AT + hours * HOUR]["value"] == pytest.approx(70 + hours / 3, abs=0.6)
    assert min(rows(grown, "trailing:1d", cohort="c")) == AT + DAY


def test_a_fever_on_the_day_of_the_change_is_flagged_and_its_recovery_is_not(grown):
    assert flags(grown, statistic="mean_bpm") == {("b", *FEVER, True), ("", *FEVER, True)}
    assert {flag[1:3] for flag in flags(grown)} <= {FEVER}
    assert {flag[3] for flag in flags(grown[1], statistic="mean_bpm")} == {False}


def test_a_chain_as_of_an_earlier_time_shows_nothing_later(grown):
    noon = AT + 12 * HOUR
    with Chain.open(grown) as chain:
        old, new = chain.progress()
        then = chain.as_of([old, replace(new, next_span={(0, 0): noon, (1, 0): AT})])
        assert {change.end for change in search_chain(then).changes} == {noon}
        assert max(read_rows(then, Query())["window_end"].to_pylist()).timestamp() == noon
        assert then.through(0).progress() == [old] and chain.progress() == [old, new]


def test_a_flag_that_lasts_through_the_change_is_one_flag(tmp_path):
    start, end = AT - 6 * HOUR, AT + 9 * HOUR
    stores = across(tmp_path, NEW, bpm=lambda _, at: 70.0 + 8 * (start <= at < end))
    for span in ({}, {"since": AT + 3 * HOUR}, {"until": AT - 3 * HOUR}):
        found = flags(stores, cohort="", statistic="mean_bpm", **span)
        assert found == {("", format_time(start), format_time(end), True)}


@pytest.mark.parametrize("change", CHANGES)
def test_the_mean_crosses_another_window_budget_or_trust_model(tmp_path, change):
    keys, note = CHANGES[change]
    stores = across(tmp_path, {**NEW, **keys})
    half = rows(stores, "trailing:1d", cohort="b")[AT + 12 * HOUR]
    assert half["value"] == pytest.approx(74, abs=0.6)
    assert flags(stores, statistic="mean_bpm", cohort="b") == {("b", *FEVER, True)}
    assert note in " ".join(status(stores)["notes"])
    zones = rows(stores, "trailing:1d", statistic="share_zone_60_80")
    assert (AT + 12 * HOUR in zones) == (change != "window")


def test_another_range_parts_the_mean_but_not_a_zone_within_both(tmp_path):
    stores = across(tmp_path, {**NEW, "heart_rate__range_bpm": [40, 160]})
    assert AT + 12 * HOUR not in rows(stores, "trailing:1d")
    assert AT + 12 * HOUR in rows(stores, "trailing:1d", statistic="share_zone_60_80")
    report = read_flags(stores, statistic="mean_bpm")
    assert not report["flags"]
    assert "the meaning changes of mean_bpm" in report["notes"][0]
    assert ("b", *FEVER, True) in flags(stores, statistic="share_zone_80_160")
    assert ("b", *FEVER, False) in flags(stores, statistic="share_zone_60_80")


def test_intervals_across_a_change_hold_the_truth_95_times_in_100(tmp_path):
    """600 independent cohorts. Right intervals fail this less than once in 100,000 seeds."""
    many = {**DAILY, "question": [RESTING], "cohorts": [str(n) for n in range(600)]}
    tighter = {"device__epsilon_per_period": 2.0, "question": [RESTING, {**RESTING, "name": "x"}]}
    plans = [(make_lock(**many), 2), (make_lock(**many | tighter), 1)]
    stores = make_chain(tmp_path, plans, lambda _, at: 64.0 + 6 * (at - DAY_ONE) / DAY, 50_000)
    with Chain.open(stores) as chain:
        found = read_series(chain, "resting.mean", many["cohorts"], [DAY_ONE], [DAY_ONE + 3 * DAY])
    errors = (found.value - 70) / ((found.high - found.low) / 2 / 1.96)
    assert abs(errors.mean()) < 0.2
    assert [0.86 < scale * errors.std() < 1.14 for scale in (0.7, 1, 1.4)] == [False, True, False]
    assert np.mean(abs(errors) < 1.96) > 0.9


def test_a_renamed_question_goes_on_and_a_spread_says_that_it_is_not_pooled(tmp_path):
    asked = {**RESTING, "statistics": ["mean", "sd"]}
    old = {**DAILY, "question": [asked]}
    stores = across(tmp_path, {**old, "question": [{**asked, "name": "rest"}]}, old, steady)
    assert min(rows(stores, "trailing:3d", statistic="rest.mean")) == AT + DAY
    assert min(rows(stores, "trailing:3d", statistic="rest.sd")) == AT + 3 * DAY
    notes = " ".join(status(stores)["notes"])
    assert "resting.mean as rest.mean" in notes
    assert "across the change for rest.sd" in notes


def test_a_group_goes_on_if_it_holds_the_same_people():
    def cells(**cohorts):
        plan = {**DAILY, "question": [RESTING], "cohorts": cohorts, "catch_all": {"region": "rest"}}
        return make_lock(**plan).plan.cells

    old, new = (
        cells(region=["north", "rest"]),
        cells(region=["north", "east", "rest"], age=["x", "y"]),
    )
    names = ["north/*", "north/x", "east/*", "rest/*", ""]
    assert [same_group(name, new, old) for name in names] == ["north", None, None, None, ""]


def test_what_is_not_one_chain_is_refused_with_the_cause(tmp_path):
    plans = [(make_lock(**{**OLD, "name": name}), 1) for name in "xyz"]
    first, second, third = make_chain(tmp_path, plans)
    (tmp_path / "other").mkdir()
    stranger, strangers_next = make_chain(tmp_path / "other", plans[:2])
    copy = shutil.copy(second, tmp_path / "copy.db")
    with closing(sqlite3.connect(copy)) as altered, altered:
        altered.execute("UPDATE deployment SET since = since + 86400")
    for stores, cause in [
        ([first, third], "A store is missing between"),
        ([first, first], "given twice"),
        ([second, copy], "is a copy of"),
        ([first, stranger], "not in one chain"),
        ([first, strangers_next], "The chain forks"),
        ([first, copy], "not where"),
        ([first, tmp_path / "none.db"], "There is no store"),
        ([], "No store is given"),
    ]:
        with pytest.raises(UserError, match=cause):
            status(stores)
    assert [plan["plan"] for plan in status([third, first, second])["plans"]] == ["x", "y", "z"]
    assert len(rows([third, first, second], "trailing:3d")) == 1


def test_a_longer_window_keeps_the_blocks_and_revisions_of_both_plans(tmp_path):
    """The old plan's late reports are still to come, and the new one counts from its own origin."""
    new = {**NEW, "time__window": "6h", "time__origin": format_time(AT)}
    stores = across(tmp_path, new, {**OLD, "time__revisions": ["2d"]}, steady)
    blocks = rows(stores, "every:2d")
    assert np.diff(list(blocks)).tolist() == [2 * DAY] * (len(blocks) - 1)
    assert AT + DAY in blocks
    final = {end: row["final"] for end, row in rows(stores, "trailing:1d").items()}
    assert (final[AT + 18 * HOUR], final[AT + DAY]) == (False, True)
    assert max(rows(stores, "trailing:3h")) == AT


def test_status_goes_by_the_old_plan_while_its_successor_waits(tmp_path):
    (old,) = make_chain(tmp_path, [(make_lock(**OLD), 2)])
    with Store(old, writable=True) as store:
        create_successor(store, new := tmp_path / "new.db", make_lock(**NEW), AT).close()
    alone, both = status(old), status([old, new])
    for key in ("plan", "since", "newest_window_end", "next_deadline", "budget_spent", "guarantee"):
        assert both[key] == alone[key]
    assert (alone["stop"], both["stop"]) == (format_time(AT), None)
    assert read_releases([old, new]) == read_releases(old)
    assert not {"plans", "notes"} & {*alone, *read_flags(old, until=DAY_ONE + DAY)}


def test_the_commands_take_a_chain_and_say_what_changes(grown, tmp_path):
    note = f"At {FEVER[0]}, new series begin: resting.mean, resting.reports."
    export = command("export", *grown, "--guarantee")
    lines = export.stdout.splitlines()
    titles = [line for line in lines if line.startswith("# Hushbeat plan")]
    assert [title.split()[3] for title in titles] == ["old", "new"]
    assert f"# {note}" in lines and note in export.stderr
    saved = list(csv.DictReader(line for line in lines if line[0] != "#"))
    assert len(saved) == len(read_releases(grown))
    command("export", *grown, "--out", out := tmp_path / "all.parquet")
    how = json.loads(pq.read_schema(out).metadata[b"hushbeat.guarantee"])
    assert [plan["until"] for plan in how["plans"]] == [FEVER[0], None]
    with pytest.raises(UserError, match="names the store itself"):
        command("export", *grown, "--out", grown[0])
    said = command("flags", *grown).stdout
    assert f"{FEVER[0]} to {FEVER[1]}  b: mean_bpm rose" in said and note in said
    said = command("status", *grown).stdout
    assert "at most ε = 28" in said and f"to {FEVER[0]}\n" in said and note in said
