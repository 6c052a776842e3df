"""The page and the API across changes of plan."""

from collections import Counter

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import hushbeat
from hushbeat_core.times import format_time
from hushbeat_releases.store import Store
from hushbeat_releases.succession import create_successor
from support.browser import after, served, traces
from support.chains import AT, DAY, GROWN, HOUR, NEW, OLD, across, fill, make_chain, steady
from support.plans import DAILY, DAY_ONE, RESTING, make_lock


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    stores = across(tmp_path_factory.mktemp("grown"), {**GROWN, "name": OLD["name"]})
    with served(stores) as url:
        yield stores, url


def get(url, path):
    response = httpx.get(f"{url}api/v1/{path}", trust_env=False, timeout=60)
    assert response.status_code == 200, response.text
    return response.text if ".csv" in path else response.json()


def line(page, cohort):
    (trace,) = traces(page, "#means", "final", cohort=cohort)
    return trace["y"]


def exported(stores, view, cohort, statistic="mean_bpm"):
    rows = hushbeat.read_releases(stores, view, cohort=cohort, statistic=statistic)
    return rows["value"].to_pylist()


def test_one_chart_runs_across_an_added_cohort_and_question(tab, grown):
    stores, _ = grown
    with tab.visit(stores, "?range=all&zone=utc") as page:
        page.wait_for_selector("#board[data-version]")
        assert line(page, "b") == exported(stores, "window", "b")
        marks = page.eval_on_selector("#means .plot", "plot => plot.layout.shapes")
        assert [mark["x0"] for mark in marks] == [AT]
        assert "Change of plan" in page.inner_text("#means-legend")
        assert "New series begin: resting.mean" in page.inner_text("#hand-overs")
        assert "a new version of old" in page.inner_text("#hand-overs")
        assert "not asked before" in page.inner_text("[data-question=resting]")
        flagged = page.locator("#changes .flag").first
        expect(flagged).to_contain_text("higher")
        expect(flagged).to_contain_text("5 Mar")
        after(page, lambda: page.select_option("#view", "trailing:1d"))
        assert line(page, "") == exported(stores, "trailing:1d", "")
        after(page, lambda: page.select_option("#cohort", "c"))
        assert traces(page, "#means", "missing-windows")[0]["x"] == []
        page.press("#means", "Home")
        assert "Not asked" in page.inner_text("#means .readout")


def test_a_line_is_parted_where_its_meaning_changes_and_keeps_each_plans_windows(tab, tmp_path):
    stores = across(tmp_path, {**NEW, "heart_rate__range_bpm": [40, 160], "time__window": "1h"})
    with tab.visit(stores, "?range=all") as page:
        page.wait_for_selector("#board[data-version]")
        values = exported(stores, "window", "")
        assert line(page, "") == [*values[:32], None, *values[32:]]
        assert traces(page, "#means", "missing-windows")[0]["x"] == []
        assert {*traces(page, "#zones", "zone")[0]["width"]} == {3 * HOUR, HOUR}
        assert "not one series" in page.inner_text("#means-note")
        assert "not searched in its first two days" in page.inner_text("#changes-method")
        assert get(tab.url, "board?range=all&view=every:2h")["series"]


@pytest.mark.parametrize("query", ["view=trailing:1d", "statistic=resting.mean", "cohort=c"])
def test_pages_add_up_to_the_chains_export(grown, query):
    (stores, url), (key, value) = grown, query.split("=")
    values, cursor = [], "0-0"
    while cursor:
        page = get(url, f"series?{query}&limit=100&cursor={cursor}")
        values, cursor = values + [row["value"] for row in page["rows"]], page["next"]
    whole = hushbeat.read_releases(stores, **{key: value})["value"].to_pylist()
    assert Counter(values) == Counter(whole)


def test_the_api_gives_the_chains_flags_and_guarantees(grown):
    stores, url = grown
    keys = ("cohort", "statistic", "start", "end", "change")
    assert {tuple(map(one.get, keys)) for one in get(url, "flags?range=all")["flags"]} == {
        tuple(map(one.get, keys)) for one in hushbeat.read_flags(stores)["flags"]
    }
    assert get(url, "board.csv?range=all").count("# Hushbeat plan") == 2
    before = get(url, f"board?until={format_time(AT - DAY)}")
    assert {one["end"][-1] for one in before["latest"]} == {AT - DAY}


def test_a_renamed_question_and_a_new_dimension_are_drawn_under_todays_names(tmp_path):
    old = {**DAILY, "cohorts": {"region": ["a", "b"]}, "question": [RESTING]}
    cohorts = {"region": ["a", "b"], "age": ["young", "old"]}
    new = {**old, "cohorts": cohorts, "question": [{**RESTING, "name": "rest"}]}
    stores = across(tmp_path, new, old, lambda c, at: 70.0 + 8 * (c == "b" and at == AT - DAY))
    with served(stores) as url:
        board = get(url, "board?range=all&cohort=b/*")
    drawn = {(one["cohort"], one["statistic"]): one["value"] for one in board["series"]}
    earlier = exported(stores, "window", "b", "resting.mean")
    assert drawn["b/*", "rest.mean"] == earlier + exported(stores, "window", "b/*", "rest.mean")
    assert ("b/*", "rest.mean") in {
        (x["cohort"], x["statistic"]) for x in board["changes"]["flags"]
    }


def test_an_open_page_moves_to_the_successor_with_its_first_release(tab, tmp_path):
    (old,) = make_chain(tmp_path, [(make_lock(**OLD), 1)])
    with Store(old, writable=True) as store:
        new = create_successor(store, tmp_path / "new.db", make_lock(**NEW), DAY_ONE + DAY)
    with new, tab.visit([old, new.address]) as page:
        expect(page.locator("#plan-name")).to_have_text("old")
        expect(page.locator("#notices")).not_to_contain_text("have ended")
        fill(new, DAY_ONE + DAY, DAY_ONE + 2 * DAY, steady, 200_000, np.random.default_rng(1))
        expect(page.locator("#hand-overs")).to_contain_text("from old to new")
